"""Controls that need no kernel: the page switches among pre-rendered frames."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Sequence
from html import escape
from itertools import product
from numbers import Real
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from mmcd._core.errors import InputError
from mmcd.widgets._names import format_control_label, format_settings, readable

if TYPE_CHECKING:
    from IPython.display import HTML

MAX_FRAMES = 200

# Frames are in itertools.product order, so the controls' indices form a mixed-radix frame index.
_SELECT_FRAME = """
let selected = 0;
for (const control of this.querySelectorAll('select, input')) {
  const labels = control.dataset.labels?.split('|');
  selected = selected * (labels ?? control.options).length + Number(control.value);
  if (labels) control.nextSibling.value = control.ariaValueText = labels[control.value];
}
this.querySelectorAll('img').forEach((image, index) => {
  image.style.display = index === selected ? 'block' : 'none';
});
"""


def frames(draw: Callable[..., Figure], **choices: Sequence[object]) -> HTML:
    """Draw a figure for each combination of `choices`, and return them with their controls.

    Numbers get a slider, and anything else a menu. The result is plain HTML for a notebook.
    """
    from IPython.display import HTML

    grid = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    if not 0 < len(grid) <= MAX_FRAMES:
        raise InputError(f"The choices give {len(grid)} frames; 1 to {MAX_FRAMES} are allowed.")
    controls = "".join(
        _format_control(name, values) for name, values in choices.items() if len(values) > 1
    )
    images = "".join(_format_image(draw(**values), values, values is grid[0]) for values in grid)
    return HTML(
        f'<form class="mmcd-frames" autocomplete="off" oninput="{escape(_SELECT_FRAME)}">'
        f'<div class="mmcd-controls">{controls}</div>'
        f'<div class="mmcd-pictures">{images}</div></form>'
    )


def _format_control(name: str, values: Sequence[object]) -> str:
    labels = [escape(readable(value)) for value in values]
    if all(isinstance(value, Real) for value in values):
        field = (
            f'<input type="range" name="{escape(name)}" min="0" max="{len(values) - 1}" value="0" '
            f'data-labels="{"|".join(labels)}"><output>{labels[0]}</output>'
        )
    else:
        options = "".join(f'<option value="{i}">{text}</option>' for i, text in enumerate(labels))
        field = f'<select name="{escape(name)}">{options}</select>'
    return f"<label>{escape(format_control_label(name))} {field}</label> "


def _format_image(figure: Figure, settings: dict[str, object], is_visible: bool) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="webp", dpi=120, pil_kwargs={"quality": 85, "method": 2})
    alt_text = format_settings(settings)
    return (
        f'<img alt="{escape(alt_text)}" style="display: {"block" if is_visible else "none"}" '
        f'src="data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}">'
    )
