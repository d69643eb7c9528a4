"""The integrators and clusterers that an experiment can name."""

import linecache
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from types import FunctionType
from typing import Any

from mmcd import cluster, integrate
from mmcd.experiments._fingerprint import compute_digest

type Integrator = Callable[..., Any] | None  # None clusters each modality alone

PAPER_METHODS = ("snf", "nemo", "mean", "concatenate", "extreme_mean")
PAPER_PARTIAL_METHODS = ("snf_largest", *PAPER_METHODS[1:], "mean_largest")

_VARIANTS: dict[str, Callable[..., Any]] = {
    "mean": partial(integrate.mean, absent="ignore"),  # the paper's rule
    "mean_near": integrate.mean,
    "mean_largest": partial(integrate.mean, absent="largest"),
    "snf_largest": partial(integrate.snf, absent="largest"),
    "snf_skip": partial(integrate.snf, absent="skip"),
    "snf_borrow": partial(integrate.snf, absent="borrow"),
}
for _part in integrate.CONSENSUS_PARTS:
    _VARIANTS[f"without_{_part}"] = partial(integrate.consensus, without=_part)


def variants() -> dict[str, Callable[..., Any]]:
    """Return the integrators by name, with their other rules for absent samples and ablations."""
    return integrate.METHODS | _VARIANTS


def get_integrators() -> dict[str, Integrator]:
    return {**variants(), "single": None}


def list_usable_clusterings() -> list[str]:
    """Return the names of the installed clusterers. The SBM needs graph-tool."""
    return [name for name in cluster.METHODS if name != "sbm" or find_spec("graph_tool")]


def identify_integrator(integrator: Integrator) -> str:
    """Return a built-in integrator's name, or a digest of the cell or file that defines it."""
    for name, builtin in get_integrators().items():
        is_packaged = builtin is None or name in _VARIANTS or builtin is vars(integrate).get(name)
        if integrator is builtin and is_packaged:
            return name
    if not isinstance(integrator, FunctionType):
        return ""
    source = "".join(linecache.getlines(integrator.__code__.co_filename)).strip()
    return source and compute_digest(integrator.__qualname__, source)
