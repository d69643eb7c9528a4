"""The presets beside the R packages' steps in dense NumPy, from tables to labels.

With --data and --reference, also count the labels that differ from those that R gave. --data
holds a directory of *.csv.gz tables for each data set, and --reference a CSV of the same name, with
a column of R's labels for each preset. A column such as nemo_4 requested four clusters.
"""

import re
import sys
from functools import partial
from pathlib import Path

import pandas as pd
from harness import DIRECTORY, Job, create_parser, run_jobs
from scipy.optimize import linear_sum_assignment
from stopwatch import measure

import mmcd

sys.path.append(str(DIRECTORY.parent / "tests"))
from core.r_recipes import compute_labels


def count_differing(labels, expected):
    """Count the samples outside their expected cluster, under the best matching of clusters."""
    table = pd.crosstab(labels, expected).to_numpy()
    return int(expected.count() - table[linear_sum_assignment(table, maximize=True)].sum())


def measure_speed(preset, data, n, **_):
    tables = {name: table.to_frame() for name, table in mmcd.generate(data, n=n).data.items()}
    mmcd.detect(tables, preset=preset)  # compiles
    (expected,), baseline = measure(partial(compute_labels, preset), [[*tables.values()]])
    results, costs = measure(partial(mmcd.detect, preset=preset), [tables] * 5)
    row = {"samples": n, "differing": count_differing(results[0].labels, expected)}
    row |= {f"numpy_{cost}": baseline[cost] for cost in ("seconds", "cpu_seconds")}
    yield row | costs | {"speedup": baseline["seconds"] / costs["seconds"]}


def measure_agreement(options, data, **_):
    tables = sorted((options.data / data).glob("*.csv.gz"))
    for column, expected in pd.read_csv(options.reference / f"{data}.csv", index_col=0).items():
        preset, count = re.fullmatch(r"(.+?)(?:_(\d+))?", column).groups()
        count = count and int(count)
        labels = mmcd.detect(tables, preset=preset, communities=count).labels
        row = {"preset": preset, "asked": count, "samples": len(labels)}
        yield row | {"differing": count_differing(labels, expected)}


def list_jobs(options):
    for preset in "snftool", "nemo":
        yield Job(measure_speed, {"test": "speed", "preset": preset, "data": "Noisy", "n": 1_500})
    for file in sorted(options.reference.glob("*.csv")) if options.reference else []:
        if (options.data / file.stem).is_dir():
            yield Job(partial(measure_agreement, options), {"test": "agreement", "data": file.stem})


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--reference", type=Path)
    options = parser.parse_args()
    if bool(options.data) != bool(options.reference):
        parser.error("--data and --reference must be given together.")
    run_jobs("presets", list_jobs(options), options, "--data DATA --reference REFERENCE")
