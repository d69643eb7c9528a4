"""File formats: how each is recognised, and how it becomes a table.

A container (text, a workbook, HDF5) turns a file into sheets. A layout (a MAF, MaxQuant's
proteins) recognises a sheet by its signature, whatever its container.
"""

from mmcd.formats._open import CONTAINERS, Part, add_error_context, open_object, open_path
from mmcd.formats.context import ReadContext
from mmcd.formats.layouts import CLINICAL_LAYOUTS, LAYOUTS
from mmcd.formats.sheet import Sheet

__all__ = [
    "CLINICAL_LAYOUTS",
    "CONTAINERS",
    "LAYOUTS",
    "Part",
    "ReadContext",
    "Sheet",
    "add_error_context",
    "open_object",
    "open_path",
]
