"""Every file that a write-up may hold, so that a later one replaces these and no others."""

REPORT, METHODS, FORMATS = "report.html", "methods.txt", ("svg", "pdf")
_FIGURES = """
    network similarity level_stability clustering_tree consensus_matrix principal_axes stability
    confidence overlap modality_weights survival forest heatmap oncoprint second_survival
"""
_TABLES = """
    communities components levels structure outliers methods method_agreement missingness quality
    covariates modality_checks support table_one survival survival_pairs hazard_ratios markers
    mutations gene_sets known_labels known_label_counts validation second_survival samples inputs
    modalities modality_overlap modality_weights sample_levels classes level_communities
    level_survival excluded gaps stability
"""
OUTPUT_NAMES = (
    REPORT,
    METHODS,
    *(f"figures/{name}.{suffix}" for name in _FIGURES.split() for suffix in FORMATS),
    *(f"tables/{name}.csv" for name in _TABLES.split()),
)
