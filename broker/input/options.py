"""How to read an input. The commands' flags and a source's keys have these names."""

import re
from typing import Literal

from msgspec import Struct

from seshat.filters.encoding import find_codec

from .formats import FORMATS

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_ONLY_FOR = {"split": "xml", "separator": "csv", "header": "csv", "decimal": "csv"}


class InputOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is None is worked out from the input. A bad value is a ValueError that starts with its key."""

    format: str | None = None
    split: str | None = None
    repair: bool = False
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None  # the line that names a table's columns; 0 if none does
    decimal: Literal["point", "comma"] | None = None

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise ValueError(f"format: expected one of {', '.join(FORMATS)}")
        if self.split is not None and not re.fullmatch(r"[^\W\d][^\s<>/&=\"'*\[\]]*", self.split):
            raise ValueError("split: expected the name of an element, such as entry")
        if self.split is not None and self.format not in (None, "xml"):
            raise ValueError("split: is for XML only")
        if self.encoding is not None and not find_codec(self.encoding):
            raise ValueError(f"encoding: {self.encoding} is unknown")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ValueError("separator: expected one character, or tab")
        if self.header is not None and self.header < 0:
            raise ValueError("header: expected the number of a line, or 0 for none")

    def unused_by(self, format: str) -> list[str]:
        """The options that are given, and belong to another format."""
        return [key for key, own in _ONLY_FOR.items() if own != format and getattr(self, key) is not None]

    @property
    def delimiter(self) -> str | None:
        """The character that `separator` stands for."""
        return self.separator and _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
