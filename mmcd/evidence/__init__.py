"""How far to trust a result, as tables: gaps, stability, other methods, confounders and markers."""

from mmcd.evidence._association import SIGNIFICANCE_LEVEL
from mmcd.evidence._comparison import Comparison
from mmcd.evidence._evidence import Evidence
from mmcd.evidence._purity import MIN_PURITY
from mmcd.evidence._snftool import concordance, rank_features
from mmcd.evidence._stability import STABLE
from mmcd.evidence._structure import Structure
from mmcd.evidence._verdict import Finding, Verdict
from mmcd.survival import Survival

__all__ = [
    "MIN_PURITY",
    "SIGNIFICANCE_LEVEL",
    "STABLE",
    "Comparison",
    "Evidence",
    "Finding",
    "Structure",
    "Survival",
    "Verdict",
    "concordance",
    "rank_features",
]
