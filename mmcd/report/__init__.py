"""The report and the write-up of a study. The sections show in a notebook as well."""

import lazy_loader

# __init__.pyi lists the names. Each is imported on first access, since most need matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
