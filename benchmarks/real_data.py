"""The default, the paper's methods, and the tools that users have today, on labelled data sets.

DIRECTORY holds a directory per data set, with a .csv.gz table per modality and labels*.csv files.
"""

from functools import partial
from pathlib import Path

import numpy as np
from harness import Job, create_parser, run_jobs
from peers import PEERS

import mmcd
from mmcd.experiments import PAPER_METHODS, variants
from mmcd.pipeline import DEFAULT_CLUSTERING, DEFAULT_METHOD

COHORT_SIZE, COHORT_COUNT, MAX_COHORT_CLASSES = 100, 2, 6
SUBSET_COUNT = 3
BIOLOGICAL_SETS = [
    "acc",
    "brca_jive",
    "breast_mixomics",
    "cite_seq",
    "cll",
    "cptac_breast",
    "cptac_colon",
    "gastrectomy",
    "infants",
    "kipan",
    "kirc",
    "liver",
    "nci60",
    "nutrimouse",
    "patchseq",
    "scgem",
    "snareseq",
]
TUMOUR_SETS = [
    "acc",
    "breast_mixomics",
    "brca_jive",
    "cll",
    "cptac_breast",
    "cptac_colon",
    "gbm_cancersubtypes",
    "kirc",
    "tcga_coad",
    "tcga_gbm",
]


def detect_labels(method, clustering, data, rng):
    return mmcd.detect(data, method=variants()[method], clustering=clustering, rng=rng).labels


def read_tables(directory):
    return mmcd.read(sorted(directory.glob("*.csv.gz")))


def read_labellings(directory, data):
    """Yield the name and the known labels of each labelling."""
    for file in sorted(directory.glob("labels*.csv")):
        labels = mmcd.reading.read_labels(file, data).squeeze(axis=1).dropna()
        yield directory.name + file.stem.removeprefix("labels"), labels


def score_labels(labels, truth):
    return {
        "n": len(labels),
        "classes": truth.nunique(),
        "ami": mmcd.ami(labels, truth),
        "communities": labels.nunique(),
    }


def draw_cohort(truth, seed):
    """Return the ids of a random cohort, from a few of the classes if there are many."""
    rng = np.random.default_rng([seed, COHORT_SIZE])
    classes = rng.permutation(truth.unique())[:MAX_COHORT_CLASSES]
    eligible_ids = truth.index[truth.isin(classes)]
    return eligible_ids[rng.permutation(len(eligible_ids))[:COHORT_SIZE]]


def score_sets(directories, find_labels, cohort_count, **_):
    """Yield a row for each labelling in full, and for each cohort drawn from a large one."""
    for directory in directories:
        data = read_tables(directory)
        labels = find_labels(data, 0)
        for name, truth in read_labellings(directory, data):
            yield {"dataset": name, "part": "full", **score_labels(labels, truth)}
            for seed in range(cohort_count if len(truth) > 1.5 * COHORT_SIZE else 0):
                ids = draw_cohort(truth, seed)
                scores = score_labels(find_labels(data.take(ids), 0), truth[ids])
                yield {"dataset": name, "part": "cohort", "draw": seed, **scores}


def score_subsets(directories, find_labels, **_):
    """Yield the ARI between the labels of a whole cohort and those of nine tenths of it."""
    for directory in directories:
        data = read_tables(directory)
        labels = find_labels(data, 0)
        for seed in range(SUBSET_COUNT):
            order = np.random.default_rng(seed).permutation(len(data.ids))
            subset = data.take(data.ids[order[: round(0.9 * len(order))]])
            ari = mmcd.ari(find_labels(subset, 0), labels)
            row = {"n": len(labels), "ari": ari, "communities": labels.nunique()}
            yield {"dataset": directory.name, "part": "subset", "draw": seed, **row}


def create_jobs(root):
    labelled = sorted({file.parent for file in root.glob("*/labels*.csv")})
    biological = [directory for directory in labelled if directory.name in BIOLOGICAL_SETS]
    tumours = [root / name for name in TUMOUR_SETS if (root / name).is_dir()]
    ablations = [f"without_{part}" for part in mmcd.integrate.CONSENSUS_PARTS]
    on_cohorts = partial(score_sets, labelled, cohort_count=COHORT_COUNT)
    for tool, score, methods in (
        ("mmcd", on_cohorts, [DEFAULT_METHOD, *PAPER_METHODS]),
        ("repeat", partial(score_subsets, tumours), [DEFAULT_METHOD, "snf"]),
        ("ablation", partial(score_sets, biological, cohort_count=0), ablations),
    ):
        for method in methods:
            clustering = "leiden" if method in PAPER_METHODS else DEFAULT_CLUSTERING
            function = partial(score, partial(detect_labels, method, clustering))
            yield Job(function, {"tool": tool, "method": method, "clustering": clustering})
    for method, (find_labels, clustering, environment) in PEERS.items():
        function = partial(score_sets, biological, find_labels, 0)
        yield Job(
            function, {"tool": "peer", "method": method, "clustering": clustering}, environment
        )


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    options = parser.parse_args()
    if not any(options.directory.glob("*/labels*.csv")):
        parser.error(f"{options.directory} holds no data set with a labels*.csv file.")
    run_jobs("real_data", list(create_jobs(options.directory)), options, "DIRECTORY")
