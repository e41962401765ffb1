"""A path in the configuration."""

import re
from pathlib import Path

_WINDOWS_PATH = re.compile(r"^/?[A-Za-z]:/|[\\\0-\x1f]")  # TOML makes control characters of \t and \n


def parse_path(value: object, folder: Path) -> Path:
    """A Windows path would be a valid name here, of a file that nobody meant."""
    if not (value and isinstance(value, str | Path)):
        raise ValueError(f"expected a path, got {value!r}")
    if isinstance(value, str) and _WINDOWS_PATH.search(value):
        raise ValueError(f"{value!r} looks like a Windows path; write it with / and without a drive")
    try:
        return (folder / Path(value).expanduser()).absolute()
    except RuntimeError:
        raise ValueError(f"{value!r} starts at a home folder that does not exist") from None
