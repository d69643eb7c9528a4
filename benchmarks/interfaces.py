"""Each feature through each interface, and four waits beside an earlier commit of mmcd.

A row includes the imports that its feature is the first to need. Only the "first report" rows
include compilation.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import DIRECTORY, Job, call_git, create_environment, create_parser, run_jobs
from stopwatch import measure, measure_command

import mmcd
from mmcd.synthetic import Problem, View

NEW_SAMPLE_COUNT = 100
WIDE_VIEWS = tuple(View(features=width, informative=200) for width in (23_000, 11_000, 10_000))
PROBLEMS = {"plain": "Single Noisy", "wide": Problem(WIDE_VIEWS, clusters=5)}
SIZES = (100, 2_500)

# Run by either version's Python, so it uses only the public interface.
VERDICT_SCRIPT = """
import json, sys, numpy, mmcd
sys.path.append(sys.argv[1])
from stopwatch import measure

def generate_data(n, feature_count):
    rng = numpy.random.default_rng(0)
    table = rng.standard_normal((n, feature_count), numpy.float32)
    table[:, ::100] += rng.standard_normal((5, feature_count // 100))[numpy.arange(n) % 5]
    return mmcd.Modalities({"X": table})

for feature_count in 3_000, 450_000:  # the first pass imports and compiles
    data = generate_data(int(sys.argv[2]), feature_count)
    (result,), detect_costs = measure(mmcd.detect, [data])
    _, verdict_costs = measure(lambda _: mmcd.assess(data, result).verdict, [None])
print(json.dumps([{"feature": "detect"} | detect_costs, {"feature": "verdict"} | verdict_costs]))
"""


def write_tables(shape, n):
    """Write CSV files of `n` samples and of some new ones, and return both lists of paths."""
    import pyarrow.csv

    data = mmcd.generate(PROBLEMS[shape], n=n + NEW_SAMPLE_COUNT).data
    for directory, ids in ("fitted", data.ids[:n]), ("new", data.ids[n:]):
        Path(directory).mkdir()
        for name, modality in data.take(ids).items():
            table = pd.DataFrame(np.round(modality.values, 4), modality.ids, modality.features)
            pyarrow.csv.write_csv(pyarrow.table(table.reset_index()), f"{directory}/{name}.csv")
    return [sorted(map(str, Path(directory).iterdir())) for directory in ("fitted", "new")]


def measure_functions(shape, n):
    files, new_files = write_tables(shape, n)
    rows = []

    def measure_feature(feature, function):
        (output,), costs = measure(lambda _: function(), [None])
        rows.append({"feature": feature} | costs)
        return output

    data = measure_feature("read", lambda: mmcd.read(files))
    result = measure_feature("detect", lambda: mmcd.detect(data))
    measure_feature("save and load", lambda: (result.save("a.mmcd"), mmcd.load("a.mmcd")))
    measure_feature("predict", lambda: result.predict(new_files))
    measure_feature(
        "assess and report", lambda: mmcd.report.write_report(result, "a.html", progress=False)
    )
    return rows


def measure_commands(shape, n):
    files, new_files = write_tables(shape, n)
    for feature, arguments in {
        "read and detect": ["detect", *files, "--out", "labels", "--no-report"],
        "predict": ["predict", "labels", *new_files, "--out", "predicted.csv"],
        "read, detect and report": ["detect", *files, "--out", "all"],
    }.items():
        yield {"feature": feature} | measure_command(["mmcd", *arguments])


def measure_notebook(shape, n):
    files, _ = write_tables(shape, n)
    notebook = DIRECTORY.parent / "notebooks" / "report.ipynb"
    command = ["papermill", notebook, "executed.ipynb", "-y", json.dumps({"source": files})]
    yield {"feature": "read, detect and report"} | measure_command(command)


def list_control_values(control):
    """Return other choices of a list, or one step of any other control, and then its own value."""
    if not hasattr(control, "options"):
        return [control.value + 1, control.value]
    if isinstance(control.value, tuple):
        return [control.value[1:], control.value]
    values = [option[1] if isinstance(option, tuple) else option for option in control.options]
    return [*[value for value in values if value != control.value][:5], control.value]


def measure_widget(shape, n):
    """Open an explorer, then change each control. A browser's rendering is not included."""
    name, build = "explorer", mmcd.widgets.explorer
    if shape != "default":
        result = mmcd.detect(mmcd.generate(PROBLEMS[shape], n=n).data)
        name, build = "data explorer", partial(mmcd.widgets.data_explorer, result)
    (explorer,), costs = measure(lambda _: build(), [None])
    yield {"feature": f"{name}: open"} | costs
    redraws = [
        measure(partial(setattr, control, "value"), [value])[1]
        for control in explorer.children[0].children
        for value in list_control_values(control)
    ]
    redraws.sort(key=lambda costs: costs["seconds"])
    yield {"feature": f"{name}: median redraw"} | redraws[len(redraws) // 2]
    yield {"feature": f"{name}: slowest redraw"} | redraws[-1]


def measure_version(shape, n, commit, cohort):
    """Measure the working tree, or with `commit` that version, installed beside it."""
    python, variables = Path(sys.executable), dict(os.environ)
    if commit:
        commit = call_git("rev-parse", commit)
        python = create_environment(commit, [f"git+{DIRECTORY.parent.as_uri()}@{commit}"])
        variables.pop("PYTHONPATH", None)
    variables["NUMBA_CACHE_DIR"] = str(Path("numba").resolve())
    measure_program = partial(measure_command, env=variables)
    program = python.with_name("mmcd")
    detect = [program, "detect", "--out", "out", "--overwrite"]

    # Writes the bytecode, as pip does when it installs.
    subprocess.run([python, "-m", "compileall", "-q", DIRECTORY.parent / "mmcd"], check=True)
    yield {"feature": "mmcd --help"} | measure_program([program, "--help"], repeats=3)
    files, _ = write_tables("plain", n)
    yield {"feature": "first report, compiling"} | measure_program([*detect, *files])
    yield {"feature": "second report"} | measure_program([*detect, *files])

    Path("wide").mkdir()
    with chdir("wide"):
        files = sorted(cohort.glob("*.csv.gz")) if cohort else write_tables(shape, 122)[0]
        name = cohort.name if cohort else "122 x 44,000"
        yield {"feature": f"report on {name}"} | measure_program([*detect, *files])

    command = [python, "-c", VERDICT_SCRIPT, DIRECTORY, str(n)]
    for row in json.loads(subprocess.check_output(command, env=variables)):
        yield row | {"feature": f"{row['feature']} on {n} x 450,000"}


def run_in_temporary_directory(function, shape, n, **_):
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        return list(function(shape, n))


def list_jobs(baseline, cohort):
    def create_job(function, interface, shape, n, version="current"):
        key = {"interface": interface, "shape": shape, "n": n, "version": version}
        return Job(partial(run_in_temporary_directory, function), key)

    for commit in [None, baseline] if baseline else [None]:
        function = partial(measure_version, commit=commit, cohort=cohort)
        yield create_job(function, "version", "wide", 100, commit or "current")
    for n in SIZES:
        yield create_job(measure_functions, "function", "plain", n)
        yield create_job(measure_commands, "command", "plain", n)
    yield create_job(measure_notebook, "notebook", "plain", SIZES[0])
    yield create_job(measure_widget, "widget", "plain", SIZES[0])
    yield create_job(measure_widget, "widget", "default", 0)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--baseline", metavar="COMMIT", help="an earlier commit to measure too")
    parser.add_argument("--cohort", type=Path, help="wide *.csv.gz tables; by default, generated")
    options = parser.parse_args()
    arguments = f"--baseline {options.baseline}" if options.baseline else ""
    arguments += " --cohort COHORT" if options.cohort else ""
    jobs = list_jobs(options.baseline, options.cohort and options.cohort.resolve())
    run_jobs("interfaces", jobs, options, arguments.strip())
