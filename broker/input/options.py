"""The input formats, and the options for reading them. Flags and a source's keys have the same names."""

import re
from typing import Literal

from msgspec import Struct

from seshat.filters.encoding import find_codec

# Each format's class, which is imported when it is needed, and the file names that it is the default for.
FORMATS = {
    "xml": ("framed:FramedFormat", ()),
    "json": ("framed:JsonFormat", (".geojson",)),
    "csv": ("csv:CsvFormat", (".csv", ".tsv", ".tab")),
    "jsonl": ("jsonl:JsonLinesFormat", (".jsonl", ".ndjson", ".json")),
    "mail": ("mail:MailFormat", (".mbox", ".eml")),
    "text": ("records:PlainTextFormat", (".txt",)),
}

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_SPLITTABLE = ("xml", "json", "jsonl")
_ONLY_FOR = {"split": _SPLITTABLE, "separator": ("csv",), "header": ("csv",), "decimal": ("csv",)}
_ELEMENT_OR_KEY = r"[@$]?[^\W\d][^\s<>/&=\"'*\[\]]*"


class InputOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The options for reading an input.

    None means to detect it. A bad value raises a ValueError that starts with its key.
    """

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
        names = ".+" if self.format in ("json", "jsonl") else _ELEMENT_OR_KEY
        if self.split is not None and not re.fullmatch(names, self.split):
            raise ValueError("split: expected the name of an element or a key, such as entry")
        if self.split is not None and self.format not in (None, *_SPLITTABLE):
            raise ValueError("split: is for XML and JSON only")
        if self.encoding is not None and not find_codec(self.encoding):
            raise ValueError(f"encoding: {self.encoding} is unknown")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ValueError("separator: expected one character, or tab")
        if self.header is not None and self.header < 0:
            raise ValueError("header: expected the number of a line, or 0 for none")

    def format_for(self, file_name: str) -> str:
        name = file_name.lower().removesuffix(".gz")
        return self.format or next((key for key, (_, ends) in FORMATS.items() if name.endswith(ends)), "xml")

    def converts_json_unasked(self, file_name: str) -> bool:
        """Say whether JSON becomes XML only because of the file's name, which few users expect."""
        return self.format is None and self.format_for(file_name) == "jsonl"

    def unused_by(self, format: str) -> list[str]:
        """List the options that are given but belong to another format."""
        return [key for key, own in _ONLY_FOR.items() if format not in own and getattr(self, key) is not None]

    @property
    def delimiter(self) -> str | None:
        """The character that `separator` stands for."""
        return self.separator and _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
