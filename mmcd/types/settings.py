"""The settings that say how a modality's samples are compared."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from mmcd._core.errors import InputError, check_choice, check_count, check_number, format_option

KINDS = ("continuous", "count", "binary", "categorical", "mixed", "precomputed")
ASSAYS = ("rna", "single_cell_rna", "atac", "antibody", "microbiome", "intensity", "none")
DISTANCES = (
    "euclidean",
    "cosine",
    "correlation",
    "manhattan",
    "jaccard",
    "hamming",
    "gower",
    "braycurtis",
)
MISSING_RULES = ("ignore", "mean", "minimum")
ZERO_ROW_RULES = ("absent", "keep")

_CHOICES = {
    "kind": KINDS,
    "assay": ASSAYS,
    "distance": DISTANCES,
    "missing": MISSING_RULES,
    "zero_rows": ZERO_ROW_RULES,
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords of `Modality`. None marks one that is not set."""

    kind: str | None = None
    assay: str | None = None
    distance: str | None = None
    scale: bool | None = None
    weight: float | None = None
    components: int | None = None
    missing: str | None = None
    zero_rows: str | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        if self.scale not in (None, True, False):
            raise InputError(f"{format_option('scale', self.scale)} must be True or False.")
        if self.weight not in (None, 0):
            check_number("weight", self.weight, 1e-9, 1e9)
        if self.components is not None:
            check_count("components", self.components, 0)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings that are set."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def merge(self, overrides: Settings) -> Settings:
        """Return these settings, overridden by those that are set in `overrides`."""
        return replace(self, **overrides.to_dict())
