"""The report's sections. Each takes a Result, an Assessment or a Study, and shows in a notebook."""

from mmcd.report.sections._checks import (
    communities,
    confounders,
    each_community,
    methods,
    stability,
    structure,
    support,
)
from mmcd.report.sections._description import clinical, gene_sets, known_labels, markers, mutations
from mmcd.report.sections._levels import levels
from mmcd.report.sections._outcome import survival, validation
from mmcd.report.sections._record import inputs, methods_text, samples

# In the order of the page.
ALL = (
    *(each_community, communities, levels, structure, stability, methods, confounders, support),
    *(clinical, survival, markers, mutations, gene_sets, known_labels, validation),
    *(samples, methods_text, inputs),
)

__all__ = [
    "ALL",
    "clinical",
    "communities",
    "confounders",
    "each_community",
    "gene_sets",
    "inputs",
    "known_labels",
    "levels",
    "markers",
    "methods",
    "methods_text",
    "mutations",
    "samples",
    "stability",
    "structure",
    "support",
    "survival",
    "validation",
]
