"""Display labels for identifiers."""

import re
from numbers import Integral

from mmcd import cluster
from mmcd.experiments import variants
from mmcd.plot import method_label

_VALUE_LABELS = {"single": "one modality alone", "ami": "AMI", "ari": "ARI"}
_CONTROL_LABELS = {"k": "K", "clustering": "Clusterer", "partial": "Share partial"}


def format_control_label(name: str) -> str:
    return _CONTROL_LABELS.get(name, name.replace("_", " ").capitalize())


def readable(value: object) -> str:
    """Return `value` as text, with each method name in it replaced by that method's label."""
    if isinstance(value, Integral):
        return f"{value:,}"
    methods = {*variants(), *cluster.METHODS, "muon_wnn", "mofa", "pca", "nmf", "cca"}
    parts = re.split(r"(, | - )", str(value))
    return "".join(
        method_label(part) if part in methods else _VALUE_LABELS.get(part, part.replace("_", " "))
        for part in parts
    )


def format_settings(settings: dict[str, object]) -> str:
    labels = (
        f"{format_control_label(name)}: {readable(value)}" for name, value in settings.items()
    )
    return ", ".join(labels)
