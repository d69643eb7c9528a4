"""Stops Napoleon from reading the text before a colon in a property's summary as its type."""

from sphinx.application import Sphinx


def prepend_empty_type(
    app: Sphinx, kind: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    if kind in ("property", "attribute") and lines:
        lines[0] = f": {lines[0]}"


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", prepend_empty_type, priority=400)  # before Napoleon
