"""Tracks the encoding, entities and namespaces that the records of `--split` inherit from their document."""

import re
from typing import NamedTuple

from ..encoding import read_declaration
from ..lazy_patterns import lazy_pattern
from ..scan import check_message
from ..scan.doctype import split_doctype
from ..scan.entities import Entities, too_large_expanded
from .tokens import NAME, NAME_PART, TAG_NAME, root_name

_ATTRIBUTE = lazy_pattern(rb"""\s+(%s)\s*=\s*("[^"]*"|'[^']*')""" % NAME)


class Scope(NamedTuple):
    """What records inherit between a wrapper's start tag and its end tag."""

    name: bytes = b""
    declarations: bytes = b""  # of every namespace in scope, as UTF-8 attributes
    codec: str = "utf-8"
    entities: Entities | None = None


class Wrapper:
    """The elements around the records. Only those that declare namespaces need to be closed."""

    def __init__(self, record: str, size: int, depth: int) -> None:
        self.record = record.rpartition(":")[2].encode(errors="surrogateescape")
        prefix = rb"(?:(?:(?!:)%s|(?!))*+:)?" % NAME_PART
        self.record_start = re.compile(rb"<%s%s[ \t\r\n/>]" % (prefix, re.escape(self.record)))
        self._scopes = [Scope()]
        self._size, self._depth = size, depth

    @property
    def scope(self) -> Scope:
        return self._scopes[-1]

    def note(self, token: bytes) -> None:
        """Take a whole token from between the records. Raises MessageError."""
        if re.match(rb"<\?xml\s", token):
            self._scopes = [Scope()]  # in case the declaration is refused
            self._scopes = [Scope(codec=read_declaration(token)[0])]
        elif token.startswith(b"<!DOCTYPE"):
            _, entities = split_doctype(token.decode(self.scope.codec, "replace").encode())
            self._scopes[-1] = self.scope._replace(entities=entities or None)
        elif token.startswith(b"</"):
            if len(self._scopes) > 1 and root_name(token) == self.scope.name:
                self._scopes.pop()
        elif (tag := TAG_NAME.match(token)) and not token.endswith(b"/>"):
            attributes = token[tag.end() :].decode(self.scope.codec, errors="replace").encode()
            self._enter(tag[1], _namespaces(attributes, 0))

    def _enter(self, name: bytes, declared: dict[bytes, bytes]) -> None:
        if not declared and name != self.scope.name:
            return
        tag = self._expanded(b"<w%s/>" % _attributes(declared))
        check_message(tag)  # here, because records inherit the declarations unchecked
        declarations = _attributes(_namespaces(self.scope.declarations, 0) | _namespaces(tag, len(b"<w")))
        self._scopes.append(self.scope._replace(name=name, declarations=declarations))
        # Wrappers that start again and again without ever closing must not pile up.
        while (
            len(self._scopes) > self._depth + 1 or sum(len(s.declarations) for s in self._scopes) > self._size
        ):
            del self._scopes[1]

    def stand_alone(self, record: bytes) -> bytes:
        """Give a UTF-8 record the namespace declarations that it inherits, and the text of its entities."""
        record = self._expanded(record)
        tag = TAG_NAME.match(record)
        if not tag or not self.scope.declarations:
            return record
        own = _namespaces(record, tag.end())
        inherited = {
            name: uri for name, uri in _namespaces(self.scope.declarations, 0).items() if name not in own
        }
        return tag[0] + _attributes(inherited) + record[tag.end() :]

    def _expanded(self, element: bytes) -> bytes:
        if not (entities := self.scope.entities) or b"&" not in element:
            return element
        check_message(entities.masked(element), self._depth)
        if len(element) + entities.growth(element) > self._size:
            raise too_large_expanded(self._size)
        return entities.expanded(element)


def _namespaces(attributes: bytes, at: int) -> dict[bytes, bytes]:
    declared = {}
    while found := _ATTRIBUTE.match(attributes, at):
        at = found.end()
        if found[1].partition(b":")[0] == b"xmlns":
            declared[found[1]] = found[2]
    return declared


def _attributes(declared: dict[bytes, bytes]) -> bytes:
    return b"".join(b" %s=%s" % pair for pair in declared.items())
