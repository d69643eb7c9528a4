"""Packages that the book uses if they are installed."""

from importlib.util import find_spec
from types import ModuleType

_OMISSIONS = {
    "graph_tool": "Without graph-tool, the SBM appears in the stored results only.",
    "snf": "Without snfpy, our SNF is not drawn beside it.",
}


def load_snfpy() -> ModuleType | None:
    """Return snfpy, patched for scikit-learn's renamed `force_all_finite`, or None if absent."""
    if not find_spec("snf"):
        return None
    import snf
    from sklearn.utils import check_array

    snf.compute.check_array = lambda array, force_all_finite=True, **options: check_array(
        array, ensure_all_finite=force_all_finite, **options
    )
    return snf


def list_omissions() -> list[str]:
    """Return a sentence for each part that a book built in this environment lacks."""
    return [sentence for module, sentence in _OMISSIONS.items() if not find_spec(module)]
