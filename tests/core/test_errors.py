"""The size of messages, and the lazy public names."""

import pickle
import subprocess
import sys

import pytest

import mmcd
from mmcd._core.errors import check_count, format_names


@pytest.mark.parametrize("error_type", ["InputError", "TooLargeError", "MissingDependencyError"])
@pytest.mark.parametrize("filler", ["x" * 141_000, "x\n" * 500], ids=["long", "many lines"])
def test_a_message_fits_a_screen_and_keeps_its_cause_and_remedy(error_type, filler):
    error = getattr(mmcd, error_type)(f"The cause: {filler}. The remedy.")
    message = str(pickle.loads(pickle.dumps(error)))
    assert len(message) <= 80 * 24 and message.count("\n") < 24
    assert message.startswith("The cause") and message.endswith("The remedy.")


def test_a_large_value_is_abbreviated():
    assert len(format_names(["x" * 10_000] * 10_000)) < 400
    with pytest.raises(mmcd.InputError, match=r"^`k=\[0, 1, .{,20}\]` must be an integer"):
        check_count("k", list(range(10_000)), 1)


def test_public_names_load_on_first_access():
    script = """
import sys, mmcd
assert "numpy" not in sys.modules
mmcd.detect, mmcd.read, mmcd.assess, mmcd.Study
assert not {"matplotlib", "ipywidgets", "graph_tool", "distributed"} & set(sys.modules)
mmcd.plot.network, mmcd.widgets.explorer, mmcd.report.write_report, mmcd.experiments.load
[getattr(mmcd, name) for name in mmcd.__all__]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
