"""Writes some fields of a message as one line of JSON. `compiled/writing.pyx` has the compiled twin."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from ..evaluator import Evaluation
from ..tree import Field

# Nested fields repeat their text, so a line could be hundreds of times as long as its message.
GROWTH, ROOM = 4, 1 << 20
TOO_LARGE = b'{"@@error":"the selected fields are too large"}'


class FieldOutput(NamedTuple):
    """One member of the line."""

    key: bytes  # as a JSON string
    field: Field
    is_list: bool  # of all the values that are not empty, rather than the first


def write_line(evaluation: Evaluation, outputs: Sequence[FieldOutput], message_size: int) -> bytes:
    line = bytearray()
    for piece in _pieces(evaluation, outputs):
        line += piece
        if len(line) > GROWTH * message_size + ROOM:
            return TOO_LARGE
    return bytes(line)


def _pieces(evaluation: Evaluation, outputs: Sequence[FieldOutput]) -> Iterator[bytes]:
    for number, (key, field, is_list) in enumerate(outputs):
        yield b"%b%b:" % (b"," if number else b"{", key)
        values = _written_values(evaluation, field)
        if is_list:
            yield b"[" + next(values, b"")
            yield from (b"," + value for value in values)
            yield b"]"
        else:
            yield next(values, b"null")
    yield b"}"


def _written_values(evaluation: Evaluation, field: Field) -> Iterator[bytes]:
    for node, value in zip(evaluation.nodes(field), evaluation.values(field), strict=True):
        if text := value.text:
            content = evaluation.content(node)
            if isinstance(content, str) or content.is_text:
                yield msgspec.json.encode(text)
            else:
                yield content.raw or text.encode()
