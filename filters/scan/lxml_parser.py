"""Parses a message with lxml, which is the authority on whether it is well-formed and on what it holds.

Importing this module loads lxml, so the others do that only once a message needs it.
"""

import re
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from lxml import etree

from ..encoding import utf8_content
from ..errors import MessageError
from .doctype import split_doctype
from .document import MAX_DEPTH, Element, forbidden, too_deep
from .entities import Entities

T = TypeVar("T")
Node = Any  # an element of lxml, whose class has no public name

NAME_BUDGET = 8 << 20  # bytes of messages with new names that one thread may parse
MANY_ATTRIBUTES = 32  # `items()` is quadratic

_END_MARKER = f"end-{secrets.token_hex(16)}"  # no message can have it
_FORBIDDEN = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")


def parse(message: bytes) -> Element:
    return _read(_expanded(message, MAX_DEPTH), MAX_DEPTH, lambda root: _convert(root, []))


def check(message: bytes, depth: int = MAX_DEPTH) -> None:
    _check(*split_doctype(utf8_content(message)), depth)


def stand_in(message: bytes, depth: int = MAX_DEPTH) -> bytes:
    """Return a plain UTF-8 equivalent of a message, which the scanner accepts."""
    return _read(_expanded(message, depth), depth, lambda root: etree.tostring(root, encoding="utf-8"))


def _check(content: bytes, entities: Entities, depth: int) -> None:
    """Check a message without expanding it."""
    _read(entities.masked(content) if entities else content, depth, lambda root: None)
    if entities:
        entities.growth(content)


def _expanded(message: bytes, depth: int) -> bytes:
    content, entities = split_doctype(utf8_content(message))
    if not entities:
        return content
    _check(content, entities, depth)
    return entities.expanded(content)


def _new_parser(*, remove_pis: bool) -> etree.XMLParser:
    # Recovery lets undeclared prefixes through; every fatal error inside the root is still in the log.
    return etree.XMLParser(
        encoding="utf-8",
        recover=True,
        huge_tree=True,
        collect_ids=False,
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=remove_pis,
    )


class _ThreadParser(threading.local):
    """Each thread's parser.

    libxml2 keeps every name that a thread has ever parsed, and fails for good when they fill its dictionary.
    A thread that has spent its budget therefore hands its work to a helper thread, which is replaced in turn.
    """

    def __init__(self) -> None:
        self.parser = _new_parser(remove_pis=True)
        self.spent = 0
        self.helper: ThreadPoolExecutor | None = None


_local_parser = _ThreadParser()


def _read(text: bytes, depth: int, use: Callable[[Node], T]) -> T:
    if _local_parser.spent < NAME_BUDGET:
        return use(_parse_here(text, depth))
    helper = _local_parser.helper = _local_parser.helper or ThreadPoolExecutor(1, "lxml")
    spent = 0

    def read_there() -> T:
        nonlocal spent
        try:
            return use(_parse_here(text, depth))
        finally:
            spent = _local_parser.spent

    try:
        return helper.submit(read_there).result()
    finally:
        if spent >= NAME_BUDGET:
            helper.shutdown()
            _local_parser.helper = None


def _parse_here(text: bytes, depth: int) -> Node:
    if b"\0" in text:  # after the root, libxml2 would take it for the end
        raise forbidden(0)
    parser, known = _local_parser.parser, _names_known()
    try:
        # The space keeps libxml2 from taking what follows for a declaration or a byte order mark.
        root = etree.fromstring(b" " + text, parser)
    except etree.XMLSyntaxError:
        root = None
    if _names_known() != known:
        _local_parser.spent += len(text)
    errors = parser.error_log.filter_from_fatals()
    if errors and (found := _FORBIDDEN.search(text)):  # libxml2 blames the section that it is in
        raise forbidden(ord(found[0].decode()))
    # libxml2 has a depth limit of its own, so this comes before its errors.
    if root is not None and text.count(b"<") > depth and root.xpath(f"boolean({'/*' * (depth + 1)})"):
        raise too_deep(depth)
    if errors:
        raise MessageError(re.sub(r"^xml\w+: ", "", " ".join(errors[0].message[:200].split())))
    if root is None:
        raise MessageError("there is no root element")
    if parser.error_log and not _ends_with_its_root(text):
        raise MessageError("Extra content at the end of the document")
    return root


def _ends_with_its_root(text: bytes) -> bool:
    """Tells whether the parser reads to the end. After an error that it lets through, it does not say so."""
    root: Node = etree.fromstring(b" %b<?%b?>" % (text, _END_MARKER.encode()), _new_parser(remove_pis=False))
    return any(node.target == _END_MARKER for node in root.itersiblings())


def _names_known() -> int:
    return int(etree.memory_debugger.dict_size())  # type: ignore[attr-defined]


def _convert(node: Node, pieces: list[str]) -> Element:
    element = Element(_local_name(str(node.tag)), _attributes(node), pieces)
    pieces.append(node.text or "")
    for child in node:
        element.children.append(_convert(child, pieces))
        pieces.append(child.tail or "")
    element.close()
    return element


def _attributes(node: Node) -> list[tuple[str, str]]:
    names = node.keys()
    if not names:
        return []
    values = node.xpath("@*", smart_strings=False) if len(names) > MANY_ATTRIBUTES else node.values()
    pairs = zip(names, values, strict=True)
    return [(_local_name(name), value) for name, value in pairs if not name.startswith("xmlns:")]


def _local_name(name: str) -> str:
    """Drop a name's prefix. lxml writes a declared one as `{uri}`, and leaves an undeclared one as it is."""
    return name.rpartition("}")[2].rpartition(":")[2] if "}" in name or ":" in name else name
