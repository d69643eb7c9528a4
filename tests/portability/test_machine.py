"""mmcd on a machine that is not a laptop: read-only, capped, or shared between threads."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from core.cases import blobs
from threadpoolctl import threadpool_info, threadpool_limits

import mmcd
from mmcd._core import resources

GB = 10**9

# The superuser may write anywhere, until it gives up the right to pass over permissions.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
READ_ONLY = """
import os, mmcd
assert mmcd.__file__.startswith(os.environ["HOME"])
assert not os.access(os.path.dirname(mmcd.__file__), os.W_OK, effective_ids=True)
similarity = mmcd.Similarity([[0, 9, 1], [9, 0, 2], [1, 2, 0]])
print(mmcd.knn_network(similarity, k=1))
"""


def test_a_read_only_install_and_home_still_compile_and_run(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(mmcd.__file__).parent, tmp_path / "mmcd", ignore=ignored)
    folders = [tmp_path, *(path for path in tmp_path.rglob("*") if path.is_dir())]
    command = [*(AS_A_USER if os.geteuid() == 0 else []), sys.executable, "-c", READ_ONLY]
    variables = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    try:
        for folder in folders:
            folder.chmod(0o555)
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert (done.stdout, done.stderr) == ("Network of 3 samples and 2 links\n", "")
    assert not list(tmp_path.rglob("*.nbi"))


SLURM_V1 = {
    "proc/self/cgroup": "9:memory:/slurm/job_7/step_0\n3:cpu,cpuacct:/slurm\n0::/\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
    "sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes": f"{3 * GB}\n",
    "sys/fs/cgroup/memory/slurm/job_7/memory.stat": (
        f"rss 0\ntotal_cache {GB}\ntotal_rss {GB}\ntotal_rss_huge {GB}\n"
    ),
}
DOCKER_V1 = {
    "proc/self/cgroup": "4:memory:/docker/abc\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{2 * GB}\n",
}
SLURM_V2 = {
    "proc/self/cgroup": "0::/job_7/step_0\n",
    "sys/fs/cgroup/job_7/step_0/memory.max": "max\n",
    "sys/fs/cgroup/job_7/memory.max": f"{3 * GB}\n",
    "sys/fs/cgroup/job_7/memory.stat": f"anon {GB}\nfile {GB}\nanon_thp {GB}\n",
}


@pytest.mark.parametrize("files", [SLURM_V1, DOCKER_V1, SLURM_V2])
def test_a_job_over_a_cgroups_cap_is_refused(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert min(resources._read_cgroup_available(tmp_path)) == 2 * GB
    monkeypatch.setattr(resources._read_cgroup_available, "__defaults__", (tmp_path,))
    with pytest.raises(mmcd.TooLargeError, match=r"needs about 2\.50 GB"):
        resources.check_memory(2.5 * GB, "This", "")


def test_a_machine_with_no_cgroups_has_no_cap(tmp_path):
    assert not list(resources._read_cgroup_available(tmp_path))


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_the_blas_is_restored_when_the_first_thread_in_is_not_the_last_out():
    second_is_in, first_is_out = threading.Event(), threading.Event()

    def second():
        with resources.limit_threads(1):
            second_is_in.set()
            first_is_out.wait(60)
            return blas_threads()

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        with resources.limit_threads(1):
            inside = pool.submit(second)
            second_is_in.wait(60)
        first_is_out.set()
        assert inside.result() == {1}
        assert blas_threads() == {2}


@pytest.mark.parametrize("clustering", ["leiden", "spectral"])
def test_calls_from_several_threads_leave_the_blas_as_it_was(clustering):
    def run(seed):
        return mmcd.detect(blobs(n=300, gap=3, seed=seed)[0], method="nemo", clustering=clustering)

    run(0)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(8)))
        assert blas_threads() == {2}
