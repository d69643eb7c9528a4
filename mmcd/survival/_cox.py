"""The Cox proportional hazards model, on statsmodels' partial likelihood."""

import numpy as np
import pandas as pd
import scipy

from mmcd._core.errors import InputError, import_optional
from mmcd.survival._subjects import select_units
from mmcd.types.covariates import convert_covariates

MIN_EVENTS_PER_TERM = 2
MAX_GRADIENT = 1e-3  # at a fit that has converged
# A larger standard error of a log hazard ratio means that the likelihood has no maximum.
MAX_STANDARD_ERROR = 100


def hazard_ratios(
    outcomes: pd.DataFrame,
    labels: pd.Series,
    covariates: pd.DataFrame | None = None,
    *,
    subjects: pd.Series | None = None,
) -> pd.DataFrame:
    """Estimate each community's hazard against the first that has an event, as R's `coxph` does.

    Parameters
    ----------
    outcomes, labels, subjects
        As in `compare_survival`.
    covariates
        A table by sample id to adjust for. Samples that lack a covariate are excluded.

    Returns
    -------
    DataFrame
        By community: `samples`, `events`, the `reference` community, the `hazard_ratio`, its 95%
        interval from `lower` to `upper`, and Wald's `p_value`. They are NaN where the estimate is
        infinite, as for a community with no event. Needs the `survival` extra.

    References
    ----------
    Cox (1972), J R Stat Soc B 34:187. Efron (1977), J Am Stat Assoc 72:557, for tied times.
    """
    covariates = convert_covariates(pd.DataFrame(covariates))
    covariates = covariates.reindex(select_units(outcomes, labels, subjects)).dropna()
    outcomes, labels = outcomes.loc[covariates.index], labels.loc[covariates.index]
    table = outcomes["event"].groupby(labels.rename("community")).agg(samples="size", events="sum")
    compared = table.index[table["events"] > 0]
    if len(compared) < 2:
        raise InputError(
            f"Hazard ratios need two communities with an event; the {len(labels):,} samples with "
            f"complete values have {len(compared)}."
        )
    # A category with no event has a hazard of zero, at which its samples leave every risk set.
    is_used = labels.isin(compared)
    for _, column in covariates.select_dtypes(exclude="number").items():
        is_used &= outcomes["event"].groupby(column).transform("sum") > 0
    design = labels[is_used].to_numpy()[:, None] == compared[1:].to_numpy()
    varying = covariates.loc[is_used, covariates[is_used].nunique() > 1]
    if not varying.empty:
        design = np.hstack([design, pd.get_dummies(varying, drop_first=True).to_numpy(float)])
        if table["events"].sum() < MIN_EVENTS_PER_TERM * design.shape[1]:
            raise InputError(
                f"The {len(labels):,} samples that have every covariate have "
                f"{table['events'].sum():,} events: too few for {design.shape[1]} terms."
            )
    estimates = _fit_cox(outcomes[is_used], design)[: len(compared) - 1].set_axis(compared[1:])
    table = table.assign(reference=compared[0]).join(estimates)
    table.loc[compared[0], "hazard_ratio"] = 1.0
    return table


def _fit_cox(outcomes: pd.DataFrame, design: np.ndarray) -> pd.DataFrame:
    """Return the hazard ratio, 95% interval and p-value of each column of `design`."""
    regression = import_optional("statsmodels.duration.hazard_regression", "survival")
    scales = design.std(axis=0)
    design = (design - design.mean(axis=0)) / scales
    if (rank := np.linalg.matrix_rank(design)) < len(scales):
        raise InputError(
            f"The Cox design matrix has rank {rank} for {len(scales)} columns; check `covariates`."
        )
    time, event = outcomes["time"].to_numpy(float), outcomes["event"].to_numpy(int)
    model = regression.PHReg(time, design, event, ties="efron")
    # A plain Newton step diverges on a small community at high risk; a trust region does not.
    # It also rejects a step at which the risks underflow, since the loss there counts as infinite.
    with np.errstate(all="ignore"):
        optimum = scipy.optimize.minimize(
            lambda coefficients: np.nan_to_num(abs(model.loglike(coefficients)), nan=np.inf),
            np.zeros(len(scales)),
            jac=lambda coefficients: -model.score(coefficients),
            hess=lambda coefficients: (
                -np.nan_to_num(model.hessian(coefficients), posinf=0, neginf=0)
            ),
            method="trust-exact",
            options={"gtol": 1e-7, "max_trust_radius": 4},
        )
    if not np.linalg.norm(optimum.jac) < MAX_GRADIENT:
        raise InputError("The Cox likelihood has no maximum: the terms order the events perfectly.")
    eigenvalues, eigenvectors = np.linalg.eigh(optimum.hess)
    errors = np.sqrt(eigenvectors**2 @ (1 / eigenvalues.clip(1e-12))) / scales
    log_ratios = np.where(errors < MAX_STANDARD_ERROR, optimum.x / scales, np.nan)
    margins = scipy.special.ndtri(0.975) * errors
    bounds = {"hazard_ratio": 0, "lower": -margins, "upper": margins}
    with np.errstate(over="ignore"):  # a covariate in very small units
        table = pd.DataFrame({name: np.exp(log_ratios + shift) for name, shift in bounds.items()})
    return table.assign(p_value=2 * scipy.special.ndtr(-abs(log_ratios / errors)))
