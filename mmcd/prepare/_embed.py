"""From Modalities to an Embedding."""

from collections.abc import Mapping
from typing import Any

from mmcd._core.errors import format_option
from mmcd._core.progress import report_progress
from mmcd.prepare._preprocessor import Preprocessor
from mmcd.types import Embedding, Modalities


def fit_preprocessors(data: Modalities, recipe: str) -> tuple[dict[str, Preprocessor], Embedding]:
    """Return each modality's fitted `Preprocessor`, and the samples as points."""
    data.check_joined()
    preprocessors, spaces, approximations = {}, {}, []
    with report_progress("Preparing the modalities"):
        for name, modality in data.items():
            preprocessors[name], spaces[name] = Preprocessor.fit_transform(modality, recipe)
            component_count = preprocessors[name].component_count
            if recipe == "paper" and component_count and modality.components is None:
                approximations.append(
                    f"{name} is compared on {component_count} principal components, because it is "
                    f"large. Set {format_option('components', 0)} for it to use every feature."
                )
    return preprocessors, Embedding(spaces, data.ids, tuple(approximations))


def embed(data: Modalities | Embedding | Mapping[str, Any], recipe: str = "paper") -> Embedding:
    """Return the samples as points, under each modality's settings.

    Parameters
    ----------
    data
        Modalities, or a mapping from names to tables. An Embedding is returned as it is.
    recipe
        "paper" or "default", as in `Preprocessor`.
    """
    if isinstance(data, Embedding):
        return data
    return fit_preprocessors(data if isinstance(data, Modalities) else Modalities(data), recipe)[1]
