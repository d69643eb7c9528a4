"""The tables of a paper: Table 1, hazard ratios, mutations and gene sets."""

from mmcd.study._gene_sets import GENE_CORRELATION, read_gene_sets
from mmcd.study._tables import StudyTables, merge_clinical, resolve_cox_columns

__all__ = [
    "GENE_CORRELATION",
    "StudyTables",
    "merge_clinical",
    "read_gene_sets",
    "resolve_cox_columns",
]
