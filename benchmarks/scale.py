"""Time and memory by sample count, single-cell data beside scanpy, and the approximations."""

from functools import partial

import numpy as np
import pandas as pd
from harness import Job, create_parser, run_jobs
from peers import run_scanpy
from search import SEARCHES, compute_recall
from single_cell import generate_cite_seq
from stopwatch import measure

import mmcd
from mmcd.pipeline import DEFAULT_CLUSTERING, DEFAULT_METHOD

PROBLEM = "Single Noisy"
SIZES = {
    DEFAULT_METHOD: (2_500, 25_000, 100_000, 1_000_000),
    **dict.fromkeys(("snf", "nemo", "mean"), (2_500, 25_000)),
}
CELL_COUNTS = (8_000, 100_000)
# The distance from the centre of eight large groups, and of one group of 0.1%.
MIXTURES = {"overlapping groups": (2.1, 2.1), "a group of 0.1%": (3.5, 5.6)}


def warm_up(detect, n):
    """Import and compile what `detect` runs on `n` samples."""
    detect(mmcd.generate(PROBLEM, n=1_100).data)
    if n > 3_000:
        detect(mmcd.generate(PROBLEM, n=4_200, features=5).data, exact=False)


def score_labels(labels, truth):
    return {"ami": mmcd.ami(labels, truth), "communities": labels.nunique()}


def measure_size(method, problem, n, **_):
    detect = partial(mmcd.detect, method=method)
    warm_up(detect, n)
    planted = mmcd.generate(problem, n=n)
    (result,), costs = measure(detect, [planted.data])
    yield score_labels(result.labels, planted.truth) | costs


def measure_single_cell(sizes, tool, **_):
    """One job measures every size, since scanpy's warm-up takes as long as its largest run."""

    def find_labels(tables):
        return run_scanpy(tables["rna"], 0) if tool == "peer" else mmcd.detect(tables).labels

    # Enough cells for scanpy to use, and so compile, its approximate search.
    for n in {min(size, 9_000) for size in sizes}:
        find_labels(generate_cite_seq(n, seed=1)[0])
    for n in sizes:
        tables, truth = generate_cite_seq(n)
        (labels,), costs = measure(find_labels, [tables])
        input_bytes = tables["rna"].data.nbytes + tables["rna"].indices.nbytes
        row = {"n": n, "input_gb": input_bytes / 1e9}
        yield row | score_labels(pd.Series(labels.to_numpy()), truth) | costs


def generate_mixture(n, radius, rare_radius):
    rng = np.random.default_rng(1)
    truth = np.where(np.arange(n) < n // 1000, 8, rng.integers(8, size=n))
    tables = {}
    for name in "ab":
        centres = rng.standard_normal((9, 40))
        centres *= (np.append([radius] * 8, rare_radius) / np.linalg.norm(centres, axis=1))[:, None]
        tables[name] = centres[truth] + rng.standard_normal((n, 40))
    return tables, pd.Series(truth)


def measure_approximation(method, problem, n, **_):
    if problem in MIXTURES:
        data, truth = generate_mixture(n, *MIXTURES[problem])
    else:
        planted = mmcd.generate(problem, n=n)
        data, truth = planted.data, planted.truth
    warm_up(partial(mmcd.detect, method=method), n)
    for exact in True, False:
        (result,), costs = measure(partial(mmcd.detect, method=method, exact=exact), [data])
        yield {"exact": exact} | score_labels(result.labels, truth) | costs


def measure_search(method, problem, n, **_):
    search = SEARCHES[method][0]
    points = mmcd.generate(problem, n=n).data["X1"].values.astype(np.float32)
    search(points[:5_000])
    (indices,), costs = measure(search, [points])
    yield {"recall": compute_recall(points, indices)} | costs


def create_job(function, part, tool, method, clustering, problem, n, environment=None):
    key = {"part": part, "tool": tool, "method": method, "clustering": clustering}
    return Job(function, key | {"problem": problem, "n": n}, environment)


def list_jobs(max_samples):
    for method, sizes in SIZES.items():
        for n in sizes:
            yield create_job(measure_size, "size", "mmcd", method, DEFAULT_CLUSTERING, PROBLEM, n)
    sizes = sorted({min(n, max_samples or n) for n in CELL_COUNTS})
    for labels in ("mmcd", DEFAULT_METHOD, DEFAULT_CLUSTERING), ("peer", "scanpy", "leiden"):
        function = partial(measure_single_cell, sizes)
        yield create_job(function, "single_cell", *labels, "CITE-seq", sizes[-1])
    cases = [(DEFAULT_METHOD, problem, 50_000) for problem in MIXTURES]
    for method, problem, n in [*cases, ("snf", "Mixed Normal", 5_000)]:
        labels = "approximation", "mmcd", method, DEFAULT_CLUSTERING
        yield create_job(measure_approximation, *labels, problem, n)
    for method, (_, tool, n, environment) in SEARCHES.items():
        yield create_job(measure_search, "search", tool, method, "none", "Easy", n, environment)


if __name__ == "__main__":
    options = create_parser(__doc__).parse_args()
    run_jobs("scale", list_jobs(options.max_samples), options)
