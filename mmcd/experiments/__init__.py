"""Compare methods on a grid of instances, store the rows, and estimate effects from them."""

from mmcd.experiments._compare import compare_methods
from mmcd.experiments._estimates import Estimate, difference, estimate, interval, leaders
from mmcd.experiments._methods import (
    PAPER_METHODS,
    PAPER_PARTIAL_METHODS,
    list_usable_clusterings,
    variants,
)
from mmcd.experiments._notebooks import list_notebooks, spec
from mmcd.experiments._runner import FailedCellsError, run
from mmcd.experiments._spec import SIZES, Spec
from mmcd.experiments._storage import load, read_table, run_and_store, write_table
from mmcd.experiments._table import (
    SHARED_CELLS,
    drop_unusable_clusterings,
    table,
    usual,
    with_baselines,
)

__all__ = [
    "PAPER_METHODS",
    "PAPER_PARTIAL_METHODS",
    "SHARED_CELLS",
    "SIZES",
    "Estimate",
    "FailedCellsError",
    "Spec",
    "compare_methods",
    "difference",
    "drop_unusable_clusterings",
    "estimate",
    "interval",
    "leaders",
    "list_notebooks",
    "list_usable_clusterings",
    "load",
    "read_table",
    "run",
    "run_and_store",
    "spec",
    "table",
    "usual",
    "variants",
    "with_baselines",
    "write_table",
]
