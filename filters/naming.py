"""Makes the names of fields from labels that may hold any text: a table's columns, and JSON's keys."""

import re
import unicodedata
from functools import lru_cache

from .lazy_patterns import lazy_pattern

MAX_LABEL = 200  # characters; the rest is ignored

# No message or query can spell these two.
JSON_ROOT = "{}"  # the name of a JSON message's own object
TOP_LEVEL = "/*"  # has the scanner record all top-level keys of JSON

_START = (
    "A-Za-z_\xc0-\xd6\xd8-\xf6\xf8-\u02ff\u0370-\u037d\u037f-\u1fff\u2070-\u218f\u2c00-\u2fef"
    "\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\ufefe\uff00-\ufffd\U00010000-\U000effff"
)
_LATER = "-.0-9\xb7\u0300-\u036f"

_NOT_FIRST = lazy_pattern(f"[{_LATER}]|$")
_PREFIXED = lazy_pattern(r"[^\W\d][\w.-]*:([^\W\d][\w.-]*)")


def element_name(label: str) -> str:
    """Make a name for XML. "_" replaces each character that it cannot hold, and precedes a leading digit."""
    return _name(label.strip()[:MAX_LABEL])


def key_name(key: str) -> tuple[str, bool]:
    """Make the name for a key of JSON, and say whether it is an attribute. A prefix is dropped, as in XML."""
    key = key.strip()
    is_attribute = key.startswith("@") and key != "@"
    key = key[is_attribute:]
    prefixed = _PREFIXED.fullmatch(key) if ":" in key else None
    return element_name(prefixed[1] if prefixed else key), is_attribute


def nested_names(name: str) -> list[str]:
    """Split a name at its dots, which in JSON stand for nesting."""
    return [_with_valid_start(part) for part in name.split(".") if part] if "." in name else [name]


@lru_cache(4096)
def _name(label: str) -> str:
    not_in_name = r"[^\w.-]" if label.isascii() else f"[^{_LATER}{_START}]"  # the second is slow to compile
    return _with_valid_start(re.sub(not_in_name, "_", unicodedata.normalize("NFC", label)))


def _with_valid_start(name: str) -> str:
    return f"_{name}" if _NOT_FIRST.match(name) else name
