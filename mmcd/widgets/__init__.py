"""For notebooks: explorers, controls that need no kernel, and captions and computed prose."""

from mmcd.widgets._data import data_explorer
from mmcd.widgets._display import say, show
from mmcd.widgets._explorer import explorer
from mmcd.widgets._frames import frames
from mmcd.widgets._names import readable
from mmcd.widgets._prose import best, listed, versus

__all__ = [
    "best",
    "data_explorer",
    "explorer",
    "frames",
    "listed",
    "readable",
    "say",
    "show",
    "versus",
]
