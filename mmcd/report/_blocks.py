"""The blocks of a section. The same blocks give the page, a notebook's output and the files."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import pandas as pd
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from mmcd.report._tables import format_table

# Text stays editable, and the same figure gives the same bytes.
_VECTOR_SETTINGS: dict[Any, Any] = {"svg.fonttype": "none", "pdf.fonttype": 42, "svg.hashsalt": "m"}
# An option: in backticks as Python spells it, or as a flag of the command.
_CODE_PATTERN = re.compile(r"`?((?<=`)(?:mmcd\b|\w+=)[^`]*(?=`)|(?<!\S)--[a-z][\w-]*)`?")
_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class Picture:
    """A figure with its caption. `name` is the stem of its files."""

    def __init__(self, name: str, figure: Figure, caption: str) -> None:
        self.name, self.figure, self.caption = name, figure, caption
        self.width = round(96 * figure.get_figwidth())
        self.svg = self.render("svg")
        self.uri = f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"

    def render(self, file_format: str) -> bytes:
        """Return the figure's file in `file_format`, "svg" or "pdf"."""
        with mpl.rc_context(_VECTOR_SETTINGS), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw an SVG
            if engine := self.figure.get_layout_engine():  # savefig would draw the figure twice
                engine.execute(FigureCanvasSVG(self.figure).figure)
                self.figure.set_layout_engine(None)
            file = io.BytesIO()
            self.figure.savefig(file, format=file_format, metadata=_METADATA[file_format])
        return file.getvalue()


@dataclass
class Table:
    """A table whose file, `name`, holds `frame`. The page has `shown` instead, if that is given.

    The index names the rows. The `shaded` columns darken from 0 to 1, or to their maximum if that
    is larger. `has_user_headings` keeps the column names as they are. An empty table is omitted.
    """

    name: str
    frame: pd.DataFrame
    caption: str
    shown: pd.DataFrame | None = None
    shaded: Collection[object] = ()
    has_user_headings: bool = False
    max_rows: int = 300

    @property
    def rows(self) -> pd.DataFrame:
        return self.frame if self.shown is None else self.shown

    def __bool__(self) -> bool:
        return len(self.rows) > 0


@dataclass
class FileLink:
    """A table that is only saved. With a `caption`, the page links to it."""

    name: str
    frame: pd.DataFrame
    caption: str


@dataclass
class Bullets:
    lines: Collection[str]


@dataclass
class Widget:
    """A macro of blocks.html, such as the search box, with its arguments."""

    macro: str
    arguments: Mapping[str, object]


class Group:
    """Blocks under a title. A string is a paragraph, and a false value is omitted."""

    def __init__(self, title: str, *blocks: Block) -> None:
        self.title, self.blocks = title, [block for block in blocks if block]

    def __bool__(self) -> bool:
        return bool(self.blocks)

    def walk(self) -> Iterator[Block]:
        """Yield every block that is not a group, depth first."""
        for block in self.blocks:
            yield from block.walk() if isinstance(block, Group) else [block]


class Details(Group):
    """Blocks that a click on the title opens."""


class Row(Group):
    """Blocks side by side, where there is room."""


class Tab(Group):
    """One choice of a `Tabs`."""

    def __init__(self, title: str, *blocks: Block, is_selected: bool) -> None:
        super().__init__(title, *blocks)
        self.is_selected = is_selected


class Tabs(Group):
    """Tabs, of which the page shows one at a time."""


class Section(Group):
    """Paragraphs, figures and tables, which show alike in a notebook and in report.html."""

    @property
    def html(self) -> str:
        return render_template("section.html", section=self)

    def __repr__(self) -> str:
        return f"The report's section {self.title!r}. A notebook shows it."

    def _repr_html_(self) -> str:
        return self.html


type Block = str | Picture | Table | FileLink | Bullets | Widget | Group | None


def render_template(
    name: str, formats: Collection[str] = (), format_text: Callable[[str], str] = str, **values: Any
) -> str:
    """Render a template. With figure `formats`, every figure and table links to its files."""
    template = _create_environment().get_template(name)
    return template.render(formats=formats, format_text=format_text, **values)


@cache
def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,  # users' text stays text
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["class_name"] = lambda block: type(block).__name__
    environment.filters["format_table"] = format_table
    environment.filters["split_code"] = _CODE_PATTERN.split
    return environment
