"""lxml has the last word on whether a message is well-formed, and on what it holds.

Importing this module loads lxml, so the others do that only once a message needs it.
"""

import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from lxml import etree

from ..encoding import utf8_content
from ..errors import MessageError
from .doctype import without_doctype
from .document import DEEPEST, Element, forbidden, too_deep

T = TypeVar("T")

NAME_BUDGET = 8 << 20  # bytes of messages with new names that one thread may parse
MANY_ATTRIBUTES = 32  # `items()` is quadratic

_FORBIDDEN = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")


def parse(message: bytes) -> Element:
    return _read(message, DEEPEST, lambda root: _convert(root, []))


def check(message: bytes, depth: int = DEEPEST) -> None:
    _read(message, depth, lambda root: None)


def stand_in(message: bytes, depth: int = DEEPEST) -> bytes:
    """A plain UTF-8 equivalent, which the scanner accepts."""
    return _read(message, depth, lambda root: etree.tostring(root, encoding="utf-8"))


class _Reader(threading.local):
    """Each thread's parser.

    libxml2 keeps every name that a thread has ever parsed, and fails for good when they fill its dictionary.
    A thread that has spent its budget therefore hands its work to a deputy, and replaces that in its turn.
    """

    def __init__(self) -> None:
        # Recovery lets undeclared prefixes through; every fatal error is still in the log.
        self.parser = etree.XMLParser(
            encoding="utf-8",
            recover=True,
            huge_tree=True,
            collect_ids=False,
            resolve_entities=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
        )
        self.spent = 0
        self.deputy: ThreadPoolExecutor | None = None


_reader = _Reader()


def _read(message: bytes, depth: int, use: Callable[[etree._Element], T]) -> T:
    text = without_doctype(utf8_content(message))
    if _reader.spent < NAME_BUDGET:
        return use(_parse_here(text, depth))
    deputy = _reader.deputy = _reader.deputy or ThreadPoolExecutor(1, "lxml")
    spent = 0

    def read_there() -> T:
        nonlocal spent
        try:
            return use(_parse_here(text, depth))
        finally:
            spent = _reader.spent

    try:
        return deputy.submit(read_there).result()
    finally:
        if spent >= NAME_BUDGET:
            deputy.shutdown()
            _reader.deputy = None


def _parse_here(text: bytes, depth: int) -> etree._Element:
    if b"\0" in text:  # after the root, libxml2 would take it for the end
        raise MessageError(forbidden(0))
    parser, known = _reader.parser, _names_known()
    try:
        # The space keeps libxml2 from taking what follows for a declaration or a byte order mark.
        root = etree.fromstring(b" " + text, parser)
    except etree.XMLSyntaxError:
        root = None
    if _names_known() != known:
        _reader.spent += len(text)
    errors = parser.error_log.filter_from_fatals()
    if errors and (found := _FORBIDDEN.search(text)):  # libxml2 blames the section that it is in
        raise MessageError(forbidden(ord(found[0].decode())))
    # libxml2 has a depth limit of its own, so this comes before its errors.
    if root is not None and text.count(b"<") > depth and root.xpath(f"boolean({'/*' * (depth + 1)})"):
        raise too_deep(depth)
    if errors:
        raise MessageError(re.sub(r"^xml\w+: ", "", " ".join(errors[0].message[:200].split())))
    if root is None:
        raise MessageError("there is no root element")
    return root


def _names_known() -> int:
    return int(etree.memory_debugger.dict_size())  # type: ignore[attr-defined]


def _convert(node: etree._Element, pieces: list[str]) -> Element:
    element = Element(_local(str(node.tag)), _attributes(node), pieces)
    pieces.append(node.text or "")
    for child in node:
        element.children.append(_convert(child, pieces))
        pieces.append(child.tail or "")
    element.close()
    return element


def _attributes(node: etree._Element) -> list[tuple[str, str]]:
    names = node.keys()
    if not names:
        return []
    values = node.xpath("@*", smart_strings=False) if len(names) > MANY_ATTRIBUTES else node.values()
    pairs = zip(names, values, strict=True)
    return [(_local(name), value) for name, value in pairs if not name.startswith("xmlns:")]


def _local(name: str) -> str:
    """lxml writes a declared prefix as `{uri}`, and leaves an undeclared one as it is."""
    return name.rpartition("}")[2].rpartition(":")[2] if "}" in name or ":" in name else name
