"""The formats, by name. Each is a module here whose `Reader` is a `Format`, imported when first needed."""

from importlib import import_module

from .base import Format

# With the endings of the file names that each is the default for.
FORMATS = {
    "xml": (),
    "csv": (".csv", ".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "mail": (".mbox", ".eml"),
    "text": (".txt",),
}


def format_of(file_name: str) -> str:
    plain_name = file_name.lower().removesuffix(".gz")
    return next((name for name, endings in FORMATS.items() if plain_name.endswith(endings)), "xml")


def reader_for(format: str) -> type[Format]:
    reader: type[Format] = import_module(f"{__name__}.{format}").Reader
    return reader
