"""Finds the class of a source or a destination by its URL's scheme, and imports it only then."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple


class Kind(NamedTuple):
    """The registration of one URL scheme of a source or a destination."""

    name: str  # module:Class
    keys: tuple[str, ...] = ()  # which of the optional settings it takes; those of other kinds are refused
    extra: str | None = None  # the package extra that installs its client library


def class_for(package: str, kinds: Mapping[str, Kind], scheme: str, settings: object) -> Any:
    """Returns the class for a scheme, or raises a ValueError that starts with the key at fault."""
    if not (kind := kinds.get(scheme)):
        raise ValueError(f"url: expected one that starts with {', '.join(f'{known}:' for known in kinds)}")
    for key in (key for other in kinds.values() for key in other.keys):
        for name in (key, key.replace("_env", "_file")):  # a secret that a variable may hold, a file may too
            if getattr(settings, name) and key not in kind.keys:
                raise ValueError(f"{name}: is not for a {scheme}: URL")
    try:
        return resolve_name(f"{package}.{kind.name}")
    except ImportError:
        if not kind.extra:
            raise
        raise ValueError(f"url: this needs an extra: pip install 'seshat-broker[{kind.extra}]'") from None
