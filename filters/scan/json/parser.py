"""Parses a JSON message with Python's `json`, which is the authority on its validity and on what it holds."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache

from ...encoding import BOM
from ...errors import JsonEncodingError, JsonError
from ...naming import JSON_ROOT, key_name, nested_names
from ..document import MAX_DEPTH, Element, objects_too_deep

Members = tuple[tuple[str, object], ...]  # an object: pairs, so that a repeated key is kept

_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]++|\\.|(?!))*+"|(-?Infinity|NaN)')
_SURROGATE = re.compile("[\ud800-\udfff]")


class JsonNumber(str):
    """A number as it was written, so that it keeps every digit."""


class JsonElement(Element):
    """One value under a key, or the message's own object. `value` is what the parser made of it."""

    __slots__ = ("is_attribute", "value")

    def __init__(self, name: str, pieces: list[str], is_attribute: bool, value: object) -> None:
        super().__init__(name, [], pieces)
        self.is_attribute = is_attribute
        self.value = value

    def add(self, name: str, is_attribute: bool, value: object) -> "JsonElement":
        self.children.append(child := JsonElement(name, self._pieces, is_attribute, value))
        return child

    def close_with(self, text: str) -> None:
        self._pieces.append(text)
        self.close()

    @property
    def is_text(self) -> bool:
        return type(self.value) is str

    @property
    def is_object(self) -> bool:
        return isinstance(self.value, tuple)

    @property
    def raw(self) -> bytes | None:
        return write(self.value).encode() if self.is_object else None


class _ConstantError(Exception):
    """NaN or Infinity, which Python's parser would accept."""


def _refuse(constant: str) -> None:
    raise _ConstantError


_DECODER = json.JSONDecoder(
    parse_float=JsonNumber, parse_int=JsonNumber, parse_constant=_refuse, object_pairs_hook=tuple
)


def parse(message: bytes) -> JsonElement:
    members = check(message)
    root = JsonElement(JSON_ROOT, [], False, members)
    _fill(root, members)
    return root


def check(message: bytes, depth: int = MAX_DEPTH) -> Members:
    """Return a message's members. Raises MessageError."""
    message = message.removeprefix(BOM)
    try:
        text = message.decode()
        members = _DECODER.decode(text)
    except UnicodeDecodeError as error:
        problem = f"the byte 0x{message[error.start]:02X} is not valid UTF-8"
        raise JsonEncodingError.after(message[: error.start].decode(), problem) from None
    except json.JSONDecodeError as error:
        raise described(error) from None
    except _ConstantError:
        found = next(found for found in _STRING_OR_CONSTANT.finditer(text) if found[1])
        raise JsonError.after(text[: found.start()], f"{found[1]} is not a value") from None
    except RecursionError:
        raise objects_too_deep(depth) from None
    if not isinstance(members, tuple):
        raise JsonError("expecting an object")
    if sum(map(text.count, ("{", "[", ".", "\\u002"))) > depth and _is_deeper(members, depth):
        raise objects_too_deep(depth)
    return members


def stand_in(message: bytes, depth: int = MAX_DEPTH) -> bytes:
    """Return the message itself if it is valid, because the scanner accepts all valid JSON."""
    check(message, depth)
    return message


def described(error: json.JSONDecodeError) -> JsonError:
    """Reword the library's error. One that comes only from the text's ending says that it is cut off."""
    if error.pos >= len(error.doc) or error.msg.startswith("Unterminated"):
        return JsonError.after(error.doc.rstrip(), "the object is cut off")
    problem = re.sub(r"( starting)? at$| \(.*", "", error.msg[0].lower() + error.msg[1:])
    return JsonError(problem, error.lineno, error.colno)


def _is_deeper(members: Members, depth: int) -> bool:
    """Say whether the levels exceed the limit. Each object, each array and each dot in a key is one."""
    waiting: list[tuple[object, int]] = [(members, 0)]
    while waiting:
        value, level = waiting.pop()
        level += isinstance(value, tuple | list)
        if level > depth:
            return True
        if isinstance(value, tuple):
            waiting += [(inner, level + len(_names_of(key)[0]) - 1) for key, inner in value]
        elif isinstance(value, list):
            waiting += [(item, level) for item in value if isinstance(item, tuple | list)]
    return False


def _fill(element: JsonElement, members: Members) -> None:
    for key, value in members:
        names, is_attribute = _names_of(key)
        around = [element]
        for name in names[:-1]:
            around.append(around[-1].add(name, is_attribute, ((key, value),)))
            is_attribute = False
        for item in list(_flattened([value])) or [None]:  # a key whose arrays hold nothing is still present
            child = around[-1].add(names[-1], is_attribute, item)
            if isinstance(item, tuple):
                _fill(child, item)
            else:
                child.close_with(_text_of(item))
        for outer in around[1:]:
            outer.close()
    element.close()


def _flattened(array: list[object]) -> Iterator[object]:
    for item in array:
        if isinstance(item, list):
            yield from _flattened(item)
        else:
            yield item


def _text_of(value: object) -> str:
    if isinstance(value, str):
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    return "" if value is None else "true" if value else "false"


def _names_of(key: str) -> tuple[list[str], bool]:
    return _remembered_names(key) if len(key) <= 256 else _remembered_names.__wrapped__(key)


@lru_cache(4096)
def _remembered_names(key: str) -> tuple[list[str], bool]:
    name, is_attribute = key_name(_text_of(key))
    return nested_names(name), is_attribute


def write(value: object) -> str:
    """Write a parsed value as JSON again, on one line."""
    if isinstance(value, tuple):
        return "{" + ",".join([f"{json.dumps(key)}:{write(inner)}" for key, inner in value]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(write, value)) + "]"
    return value if isinstance(value, JsonNumber) else json.dumps(value)
