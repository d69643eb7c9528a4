"""The publications that the methods paragraph may cite, by citation."""

REFERENCES = {
    "Benjamini and Hochberg, 1995": "Controlling the false discovery rate. J R Stat Soc B 57:289.",
    "Cox, 1972": "Regression models and life-tables. J R Stat Soc B 34:187.",
    "Cormack et al., 2009": (
        "Reciprocal rank fusion outperforms Condorcet and individual rank learning methods. "
        "Proc ACM SIGIR, 758."
    ),
    "Dhillon et al., 2004": (
        "Kernel k-means, spectral clustering and normalized cuts. Proc ACM SIGKDD, 551."
    ),
    "Dudoit et al., 2002": (
        "Comparison of discrimination methods for the classification of tumors using gene "
        "expression data. J Am Stat Assoc 97:77."
    ),
    "Johnson et al., 2007": (
        "Adjusting batch effects in microarray expression data using empirical Bayes methods. "
        "Biostatistics 8:118."
    ),
    "Kapp and Tibshirani, 2007": (
        "Are clusters found in one dataset present in another dataset? Biostatistics 8:9."
    ),
    "Marnane and Simpson, 2025": (
        "Community detection in multi-modal data: A similarity network perspective. "
        "arXiv:2502.15993."
    ),
    "Peixoto, 2017": (
        "Nonparametric Bayesian inference of the microcanonical stochastic block model. "
        "Phys Rev E 95:012317."
    ),
    "Rappoport and Shamir, 2019": (
        "NEMO: cancer subtyping by integration of partial multi-omic data. Bioinformatics 35:3348."
    ),
    "Traag et al., 2019": (
        "From Louvain to Leiden: guaranteeing well-connected communities. Sci Rep 9:5233."
    ),
    "Wang et al., 2014": (
        "Similarity network fusion for aggregating data types on a genomic scale. "
        "Nat Methods 11:333."
    ),
    "Yu and Shi, 2003": "Multiclass spectral clustering. Proc IEEE Int Conf Comput Vis, 313.",
    "Wu and Smyth, 2012": (
        "Camera: a competitive gene set test accounting for inter-gene correlation. "
        "Nucleic Acids Res 40:e133."
    ),
}
