"""Settings and fixtures that every test shares."""

import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "agg")

# The same examples every time, and no deadline: a first call may compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# These start first, in this order, so that the workers end together on short files.
LONGEST_PATHS = (
    "tests/chapters/test_book_in_browser.py",
    "tests/test_manual.py",
    "tests/experiments/",
    "tests/chapters/",
    "tests/report/",
)


def pytest_collection_modifyitems(items):
    def get_rank(item):
        matches = map(item.nodeid.startswith, (*LONGEST_PATHS, ""))
        return list(matches).index(True)

    items.sort(key=get_rank)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(specs):
    """Divide the cores among the workers, which inherit the environment."""
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS":
        os.environ.setdefault(name, str(max(1, os.process_cpu_count() // len(specs))))


@pytest.fixture(scope="module")
def reduce_resampling():
    """Use few reruns and draws, for tests that do not depend on the precision of a score."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mmcd.cluster._level_search.MAX_RERUNS", 8)
        patch.setattr("mmcd.evidence._evidence.RERUN_COUNT", 4)
        patch.setattr("mmcd.evidence._evidence.LARGE_RERUN_COUNT", 2)
        patch.setattr("mmcd.evidence._comparison.RERUN_COUNT", 2)
        patch.setattr("mmcd.evidence._structure.GAUSSIAN_DRAW_COUNT", 19)
        yield


@pytest.fixture(scope="module")
def browser():
    # The headless shell opens a page in half the time.
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("The browser tests need chromium-headless-shell or chromium on the PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
