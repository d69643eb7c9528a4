"""Figures, in one colour-blind-safe theme.

Each function returns a matplotlib Figure, which a notebook shows once; `savefig` writes it.
To draw in the same style, decorate a function with `themed` and start it with `subplots`.
"""

from mmcd.plot._assessment import confidence, markers, modality_weights, overlap, scatter, stability
from mmcd.plot._heatmap import heatmap, oncoprint
from mmcd.plot._levels import clustering_tree, level_stability
from mmcd.plot._matrices import consensus_matrix, sorted_similarity
from mmcd.plot._methods import (
    labelled,
    method_colour,
    method_label,
    method_marker,
    method_style,
    palette,
)
from mmcd.plot._network import network, networks, thumbnail
from mmcd.plot._survival import forest, survival
from mmcd.plot._theme import (
    PALETTE,
    THEME,
    bands,
    community_colours,
    matched,
    plain,
    subplots,
    themed,
    to_png,
    use_theme,
)

__all__ = [
    "PALETTE",
    "THEME",
    "bands",
    "clustering_tree",
    "community_colours",
    "confidence",
    "consensus_matrix",
    "forest",
    "heatmap",
    "labelled",
    "level_stability",
    "markers",
    "matched",
    "method_colour",
    "method_label",
    "method_marker",
    "method_style",
    "modality_weights",
    "network",
    "networks",
    "oncoprint",
    "overlap",
    "palette",
    "plain",
    "scatter",
    "sorted_similarity",
    "stability",
    "subplots",
    "survival",
    "themed",
    "thumbnail",
    "to_png",
    "use_theme",
]
