"""The options of one read, and its record of assumptions and exclusions."""

import codecs
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from mmcd._core.errors import InputError, format_option

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

type Exclusion = tuple[str, str, str, str]  # source, axis, name, reason


@dataclass
class ReadContext:
    """Copies made by `dataclasses.replace` share `notes` and `excluded`.

    The columns under `id_headings` stay text, even if they look like numbers.
    """

    decimal: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | Collection[str] | None = None
    id_headings: Collection[object] = ()
    notes: list[str] = field(default_factory=list)
    excluded: list[Exclusion] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{format_option('decimal', self.decimal)} must be '.' or ','.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"{format_option('encoding', self.encoding)} is not known.") from None
        if self.delimiter is not None:
            self.delimiter = _DELIMITER_NAMES.get(self.delimiter, str(self.delimiter))
            if len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n':
                option = format_option("delimiter", self.delimiter)
                raise InputError(f"{option} must be one ASCII character, 'tab' or 'space'.")

    @property
    def sheet_names(self) -> list[str]:
        names = self.sheet if isinstance(self.sheet, list | tuple | set) else [self.sheet]
        return [str(name) for name in names if name is not None]

    def exclude(self, source: object, axis: str, names: Iterable[object], reason: str) -> None:
        """Record that `names` were left out; `axis` is file, sheet, row, column and so on."""
        source = str(source)
        self.excluded.extend((source, axis, str(name), reason) for name in names)
