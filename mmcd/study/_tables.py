"""A result with all that is known about its samples, and the tables that follow."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import pandas as pd

from mmcd._core.errors import InputError, check_choice, format_names, format_option
from mmcd.evidence import SIGNIFICANCE_LEVEL, Evidence
from mmcd.evidence._markers import normalise_features
from mmcd.pipeline import Result, Validation
from mmcd.reading import align_annotations, read, read_covariates, read_labels, read_survival
from mmcd.study._gene_sets import GeneSets, compute_enrichment, read_gene_sets
from mmcd.study._mutations import compute_mutation_enrichment
from mmcd.study._table_one import build_table_one
from mmcd.survival import Survival, compare_survival, hazard_ratios
from mmcd.types import Modalities, Seed, create_generator
from mmcd.types.table import to_dense

_FILE_OPTIONS = "id_column", "exact_ids", "decimal", "encoding", "delimiter", "sheet"


class StudyTables(Evidence):
    """The evidence, and the tables of a paper. `mmcd.assess` describes the parameters."""

    def __init__(
        self,
        data: object,
        result: Result,
        *,
        covariates: object = None,
        survival: object = None,
        labels: object = None,
        subjects: object = None,
        clinical: object = None,
        cox: Sequence[str] | None = None,
        gene_sets: GeneSets | None = None,
        validation: Validation | None = None,
        time: str | None = None,
        event: str | None = None,
        endpoint: str | None = None,
        event_value: object = None,
        rng: Seed | None = None,
        **file_options: Any,
    ) -> None:
        if not isinstance(result, Result):
            raise InputError(f"result must come from mmcd.detect; got a {type(result).__name__}.")
        for name in file_options:
            check_choice("option", name, _FILE_OPTIONS)
        data = _check_data(result.data if data is None else data, result, file_options)
        saved = result.tables | ({} if validation is None else _tabulate_validation(validation))

        def read_table(name: str, given: object, reader: Callable[..., Any], **options: Any) -> Any:
            if given is None and name in saved:
                return saved[name]
            # A sequence has no ids, and follows all of `data`, though a preset may drop samples.
            source = data if given is not None and _is_sequence(given) else result.data
            table = align_annotations(name, given, source, reader, **options, **file_options)
            return table[result.data.ids.get_indexer(table.index) >= 0]

        outcome_options = {"time": time, "event": event, "endpoint": endpoint}
        if rng is None and "seed" in saved:
            seed = int(saved["seed"].iloc[0, 0])
        else:
            seed = int(create_generator(0 if rng is None else rng).integers(2**31))
        super().__init__(
            result,
            read_table("covariates", covariates, read_covariates),
            read_table(
                "survival", survival, read_survival, event_value=event_value, **outcome_options
            ),
            read_table("labels", labels, read_labels),
            read_table("subjects", _rename_subjects(subjects), read_labels),
            seed,
        )
        self.clinical = read_table("clinical", clinical, read_covariates)
        gene_sets = saved.get("gene_sets") if gene_sets is None else gene_sets
        self.gene_sets = None if gene_sets is None else read_gene_sets(gene_sets, self.data)
        self.validation, self.second_cohort = saved.get("validation"), saved.get("second_cohort")
        if cox is None and covariates is None and clinical is None and "cox" in saved:
            cox = saved["cox"]["covariate"].tolist()
        self.cox = resolve_cox_columns(cox, self.given_covariates, self.facts)

    @cached_property
    def facts(self) -> pd.DataFrame:
        """The clinical table and the covariates, side by side."""
        return merge_clinical(self.clinical, self.given_covariates)

    @cached_property
    def table_one(self) -> pd.DataFrame:
        """The `facts` by community, as medians with quartiles or counts, with a `p_value` each."""
        p_values = self._associate(self.facts)["p_value"]
        return build_table_one(self.facts, self.result.labels, p_values)

    @cached_property
    def hazard_ratios(self) -> pd.DataFrame:
        """Cox's model, "plain" and "adjusted", by `model` and `community`.

        It needs the `survival` extra. If the adjusted model can't be fitted, it is left out and
        `attrs["notes"]` says why. The columns are those of `mmcd.survival.hazard_ratios`.
        """
        if self.outcomes.empty:
            raise InputError(f"Hazard ratios need {format_option('survival')}.")
        arguments = self.outcomes, self.result.labels
        models, notes = {"plain": hazard_ratios(*arguments, subjects=self.subjects)}, []
        try:
            if self.cox:
                covariates = self.facts[self.cox]
                models["adjusted"] = hazard_ratios(*arguments, covariates, subjects=self.subjects)
        except InputError as error:
            notes.append(
                f"No adjusted model. {error} Choose fewer covariates with {format_option('cox')}."
            )
        table = pd.concat(models, names=["model"])
        table.attrs["notes"] = notes
        return table

    def marker_values(self, features: int = 12, samples: int = 600) -> dict[str, pd.DataFrame]:
        """Return, by modality, the values of each community's strongest markers in turn.

        Only markers with p ≤ 0.05 count, so a modality that has none is left out. A table's
        `attrs["communities"]` lists the community that each column marks.
        """
        ids, tables = self._draw_ids(self.result.labels, samples), {}
        significant = self.markers[self.markers["p_value"] <= SIGNIFICANCE_LEVEL]
        for name, modality in self.data.items():
            markers = significant[significant["modality"] == name]
            if markers.empty or (modality.ids.get_indexer(ids) < 0).all():
                continue
            ranks = markers.groupby("community").cumcount().sort_values(kind="stable")
            chosen = markers.loc[ranks.index].drop_duplicates("feature")[:features]
            chosen = chosen.sort_values(["community", "effect"], ascending=[True, False])
            own_ids, values = normalise_features(self.result, name, ids)
            names = self.result.preprocessors[name].normalised_features
            indices = dict(zip(names, range(len(names)), strict=True))
            cells = to_dense(values[:, [indices[feature] for feature in chosen["feature"]]])
            tables[name] = pd.DataFrame(cells, own_ids, chosen["feature"].tolist())
            tables[name].attrs["communities"] = chosen["community"].tolist()
        return tables

    @cached_property
    def mutations(self) -> pd.DataFrame:
        """Fisher's test of each feature of the 0/1 tables in each community, with its `fdr`."""
        return compute_mutation_enrichment(self.data, self.independent_labels)

    @cached_property
    def enrichment(self) -> pd.DataFrame:
        """For each community and gene set, its `effect`, `p_value`, `fdr` and `leading` genes."""
        if self.gene_sets is None:
            raise InputError(f"Gene-set enrichment needs {format_option('gene_sets')}.")
        return compute_enrichment(self.contrasts, self.gene_sets)

    @cached_property
    def second_survival(self) -> Survival | None:
        """Survival in the second cohort, if it was given."""
        cohort = self.second_cohort
        if cohort is None or "time" not in cohort:
            return None
        return compare_survival(cohort.dropna(subset="time"), cohort["community"])

    def save(self, path: str | PathLike[str]) -> None:
        """Save the result with these inputs, so that `Study(mmcd.load(path))` is this study."""
        tables = {
            "covariates": self.given_covariates,
            "survival": self.outcomes,
            "labels": self.known_labels,
            "subjects": self.given_subjects,
            "clinical": self.clinical,
            "cox": pd.DataFrame({"covariate": self.cox}),
            "gene_sets": self.gene_sets,
            "validation": self.validation,
            "second_cohort": self.second_cohort,
            "seed": pd.DataFrame({"seed": [self.seed]}),
        }
        given = {name: one for name, one in tables.items() if one is not None and one.shape[1]}
        result = copy.copy(self.result)
        vars(result).update(tables=result.tables | given)
        result.save(path)


def merge_clinical(clinical: pd.DataFrame, covariates: pd.DataFrame) -> pd.DataFrame:
    """Return both tables' columns. Where they share one, that of `covariates` is kept."""
    own_columns = clinical.drop(columns=covariates.columns, errors="ignore")
    return pd.concat([own_columns, covariates], axis=1)


def resolve_cox_columns(
    cox: Sequence[str] | None, covariates: pd.DataFrame, facts: pd.DataFrame
) -> list[str]:
    """Return the columns of `facts` that Cox's model adjusts for: by default, the covariates."""
    names = list(covariates) if cox is None else [cox] if isinstance(cox, str) else list(cox)
    if unknown := [name for name in names if name not in facts]:
        raise InputError(
            f"{format_option('cox', unknown[0])} must name a column of "
            f"{format_option('covariates')} or {format_option('clinical')}. They have: "
            f"{format_names(facts, 12) or 'none'}."
        )
    return list(dict.fromkeys(names))


def _check_data(data: object, result: Result, file_options: dict[str, Any]) -> Modalities:
    data = data if isinstance(data, Modalities) else read(data, **file_options)
    stray_ids = result.labels.index.difference(data.ids, sort=False)
    if result.config.preset is None:
        stray_ids = stray_ids.append(data.ids.difference(result.labels.index, sort=False))
    if len(stray_ids):
        sample = format_names(stray_ids[:1])
        raise InputError(f"The result is not of this data: only one has sample {sample}.")
    return data


def _rename_subjects(subjects: Any) -> Any:
    """Give a lone column a neutral name, or the reader would take "subject" for the sample ids."""
    if subjects is None or isinstance(subjects, str | PathLike):
        return subjects
    if isinstance(subjects, pd.DataFrame):
        return subjects.set_axis(["unit"], axis=1) if subjects.shape[1] == 1 else subjects
    return {"unit": pd.Series(subjects) if isinstance(subjects, dict) else subjects}


def _is_sequence(given: object) -> bool:
    if isinstance(given, dict):
        return any(map(pd.api.types.is_list_like, given.values()))
    return not isinstance(given, str | PathLike | pd.Series | pd.DataFrame)


def _tabulate_validation(validation: Validation) -> dict[str, pd.DataFrame]:
    communities, cohort = validation.communities.copy(), validation.assignments
    communities.attrs["notes"] = list(validation.notes)
    if validation.survival is not None:
        cohort = cohort.join(validation.survival.outcomes)
        cohort.attrs["time_unit"] = validation.survival.time_unit
    return {"validation": communities, "second_cohort": cohort}
