"""The book: papermill executes the notebooks, and Jupyter Book renders them."""

from mmcd.book._build import build
from mmcd.book._chapters import BookError, execute
from mmcd.book._optional import list_omissions, load_snfpy
from mmcd.book._output import copy_notebooks

__all__ = ["BookError", "build", "copy_notebooks", "execute", "list_omissions", "load_snfpy"]
