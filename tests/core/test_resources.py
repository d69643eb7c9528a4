"""What a fresh process loads, and what it does under a memory limit."""

import subprocess
import sys

import pytest

HEAVY_MODULES = {
    "IPython",
    "dask",
    "distributed",
    "graph_tool",
    "igraph",
    "ipywidgets",
    "matplotlib",
    "sklearn",
    "snf",
}

MEMORY_LIMITED_SCRIPT = """
import resource, numpy, psutil, mmcd

data = mmcd.generate(n=20_000, features=2).data
limit = psutil.Process().memory_info().vms + 1_000_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
for job in (
    lambda: mmcd.integrate.snf(data, exact=True),
    lambda: mmcd.integrate.concatenate(data).to_numpy(),
    lambda: mmcd.detect(data.configure("X1", distance="manhattan")),
    lambda: mmcd.detect(data, k=15_000),
    lambda: mmcd.generate(n=10_000_000),
):
    try:
        job()
    except mmcd.TooLargeError as error:
        print(error)
print(mmcd.detect(data.take(data.ids[:100])).labels.size)
"""


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_importing_mmcd_loads_nothing_heavy():
    loaded = run_python("import sys, mmcd; print(*sys.modules, sep='\\n')")
    assert "mmcd" in loaded
    assert not HEAVY_MODULES.intersection(loaded)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_job_over_the_memory_limit_is_refused_with_the_estimate_and_a_remedy():
    *refusals, small_job = run_python(MEMORY_LIMITED_SCRIPT)
    remedies = ["exact=False", "knn_network", "euclidean", "smaller k", "Lower n"]
    assert len(refusals) == len(remedies)
    for refusal, remedy in zip(refusals, remedies, strict=True):
        assert "needs about" in refusal and "GB is free" in refusal and remedy in refusal
    assert small_job == "100"
