"""The key by which a message is a repeat: a digest of some of its fields, or of all its bytes.

Keys are stored with their messages, so how one is made is part of the stored format.
"""

from collections.abc import Sequence
from hashlib import blake2b

from seshat.filters.batch import Batch
from seshat.filters.errors import QueryError
from seshat.filters.field_reader import FieldReader
from seshat.filters.syntax import parse
from seshat.filters.tree import Condition, Field

KEY_SIZE = 16
WHOLE = "*"


class Keys:
    """Raises ValueError for what is not a field."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._whole = WHOLE in paths
        self._reader = FieldReader([_field(path) for path in paths if path != WHOLE])
        self._digest = blake2b(repr(list(paths)).encode(), digest_size=KEY_SIZE)  # other fields, other keys

    def of(self, batch: Batch) -> list[bytes | None]:
        """None for a message in which one of the fields is missing or empty."""
        if self._whole:
            return [self._key(message) for message in batch]
        keys: list[bytes | None] = []
        for fields in self._reader.read(batch):
            # XML can hold neither separator.
            texts = ["\0".join(filter(None, values)) for values in fields]
            keys.append(self._key("\1".join(texts).encode()) if all(texts) else None)
        return keys

    def _key(self, data: bytes) -> bytes:
        digest = self._digest.copy()
        digest.update(data)
        return digest.digest()


def _field(path: str) -> Field:
    try:
        query = parse(f"EXISTS {path}")
    except QueryError:
        query = None
    if not (isinstance(query, Condition) and query.operator == "exists" and isinstance(query.subject, Field)):
        raise ValueError(f'expected a field such as /alert/identifier or @id, or "*", got {path!r}')
    return query.subject
