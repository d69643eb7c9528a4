"""Controls that need a kernel, above an image and a status line that depend on them."""

import asyncio
import sys
from collections.abc import Callable
from html import escape
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from mmcd._core.errors import InputError, TooLargeError, import_optional
from mmcd.plot import to_png

if TYPE_CHECKING:
    from ipywidgets import ValueWidget, VBox

DEBOUNCE_SECONDS = 0.05  # enough for the kernel to read the queued changes
_BUSY_HTML = '<style>.mmcd-busy {{opacity: 0.3}}</style><b role="status">{}</b>'
_SBM_STATUS = "Loading graph-tool and the SBM's compiled search. Later redraws skip this wait…"


def create_panel(draw: Callable[..., tuple[Figure, str]], controls: dict[str, ValueWidget]) -> VBox:
    """Call `draw` with the controls' values, now and after each change, skipping stale values."""
    ipywidgets = import_optional("ipywidgets", "notebooks")
    # An Output widget would flicker, and papermill would have to answer its messages mid-cell.
    image = ipywidgets.Image(layout={"align_self": "flex-start", "max_width": "100%"})
    status = ipywidgets.HTML()
    debounce = _Debouncer()

    def publish_result(png: bytes, text: str) -> None:
        image.value = png
        image.layout.display = None if png else "none"
        image.remove_class("mmcd-busy")
        status.value = f'<div style="white-space: pre-line">{escape(text)}</div>'

    def redraw(schedule: Callable[[Callable[[], None]], None]) -> None:
        # JupyterLab hides an exception in a callback, so the previous image must be removed.
        png, text = b"", "These settings failed. JupyterLab's log has the error."
        try:
            figure, text = draw(**{name: control.value for name, control in controls.items()})
            png = to_png(figure, dpi=100)
        except (InputError, TooLargeError) as error:
            text = str(error)
        finally:
            schedule(lambda: publish_result(png, text))

    def handle_change(_: object) -> None:
        uses_sbm = "clustering" in controls and controls["clustering"].value == "sbm"
        is_first_sbm = uses_sbm and "graph_tool" not in sys.modules
        image.add_class("mmcd-busy")
        status.value = _BUSY_HTML.format(_SBM_STATUS if is_first_sbm else "Working…")
        debounce(lambda: redraw(debounce))

    for control in controls.values():
        control.observe(handle_change, "value")
    redraw(lambda callback: callback())
    toolbar = ipywidgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
    return ipywidgets.VBox([toolbar, image, status]).add_class("mmcd-live")


class _Debouncer:
    """Runs a callback after DEBOUNCE_SECONDS, unless a later callback replaces it."""

    _timer: asyncio.TimerHandle | None = None

    def __call__(self, callback: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        try:
            self._timer = asyncio.get_running_loop().call_later(DEBOUNCE_SECONDS, callback)
            return
        except RuntimeError:
            pass  # without an event loop, no change can be queued
        callback()
