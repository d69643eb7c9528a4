"""`assess`, `Assessment` and `Study`: the tables of evidence, with their sentences."""

from functools import cached_property
from typing import Any

from mmcd.evidence import Verdict
from mmcd.pipeline import Result
from mmcd.report.text import compose_notes, compose_verdict
from mmcd.study import StudyTables


class Assessment(StudyTables):
    """The evidence for and against a result. Each part is computed when it is first read.

    It takes the parameters of `mmcd.assess`.
    """

    @cached_property
    def verdict(self) -> Verdict:
        """Whether to believe the communities, and why, in plain words."""
        return compose_verdict(self)

    @property
    def notes(self) -> list[str]:
        """What was assumed, missing, approximated or sampled, in plain sentences."""
        tables = self.given_covariates, self.outcomes, self.known_labels, self.given_subjects
        return compose_notes(self, [*tables, self.clinical])

    @cached_property
    def methods_text(self) -> str:
        """A paragraph for a paper's methods, with the settings, the versions and its references."""
        from mmcd.report.methods import describe_methods

        return describe_methods(self)

    def __repr__(self) -> str:
        return f"Assessment of {self.result.labels.nunique()} communities; read .verdict first"

    def _repr_html_(self) -> str:
        return self.verdict._repr_html_()


class Study(Assessment):
    """The `Assessment` of a result on its own data. It takes the keywords of `mmcd.assess`."""

    def __init__(self, result: Result, **keywords: Any) -> None:
        super().__init__(None, result, **keywords)


def assess(data: object, result: Result, **keywords: Any) -> Assessment:
    """Say how far to trust a result. Start with `.verdict`.

    Each table may be a file, "FILE:column", a DataFrame, a Series, or a list in the order of
    `data.ids`. An argument that is left out is taken from the result, if it was saved from a study.

    Parameters
    ----------
    data
        The data that `result` came from.
    covariates
        A table by sample id of what the communities should not merely follow, such as batch or age.
    subjects
        Each sample's subject, if some were measured more than once. A subject is then the unit of
        every resampling and test. Without it, near-duplicate samples count once.
    survival
        A table by sample id with a time and an event (1 if it happened, 0 if censored).
    time, event, endpoint, event_value
        Which columns of `survival` to use, and which value is the event, if it does not show.
    labels
        Known labels by sample id. They are only compared with, and change nothing else.
    clinical
        A table by sample id for Table 1 alone. Unlike a covariate, it can't count against the
        communities.
    cox
        The columns of `covariates` or `clinical` that Cox's model is adjusted for. By default,
        all of `covariates`.
    gene_sets
        A GMT file, or a mapping from each set's name to its genes.
    validation
        What `result.validate` returned for a second cohort.
    rng
        A seed; 0 by default.
    id_column, exact_ids, decimal, encoding, delimiter, sheet
        How to read the files, as in `mmcd.read`.

    Returns
    -------
    Assessment
    """
    return Assessment(data, result, **keywords)
