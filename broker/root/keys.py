"""The key by which a message is a repeat: a digest of some of its fields, or of all its bytes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b

from seshat.filters.batch import Batch
from seshat.filters.errors import QueryError
from seshat.filters.evaluator import Evaluation
from seshat.filters.scan import SCANNER, Names, parse_message
from seshat.filters.syntax import parse
from seshat.filters.syntax.tree import Condition, Field, Target
from seshat.filters.values.value import normalize

KEY_SIZE = 16
WHOLE = "*"
COMMON_SHAPE = 64  # a message with more records than this is not worth remembering the shape of

Shape = tuple[tuple[int, bool, int, int], ...]  # of each record: name, is it an attribute, parent, depth


class Keys:
    """Raises ValueError for what is not a field."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._whole = WHOLE in paths
        self._fields = [_field(path) for path in paths if path != WHOLE]
        self._digest = blake2b(repr(list(paths)).encode(), digest_size=KEY_SIZE)  # other fields, other keys
        steps = [step for field in self._fields for step in field.steps]
        self._compiled = SCANNER == "compiled" and all(s.name != "*" and s.where is None for s in steps)
        self._names = Names()
        self._numbers = {step.name: self._names.add(step.name) for step in steps if self._compiled}
        self._known_places = lru_cache(256)(self._places)

    def of(self, batch: Batch) -> list[bytes | None]:
        """None for a message in which one of the fields is missing or empty."""
        if self._whole:
            return [self._key(message) for message in batch]
        keys: list[bytes | None] = []
        for fields in self._scanned(batch) if self._compiled else self._parsed(batch):
            # XML can hold neither separator.
            texts = ["\0".join(filter(None, values)) for values in fields]
            keys.append(self._key("\1".join(texts).encode()) if all(texts) else None)
        return keys

    def _key(self, data: bytes) -> bytes:
        digest = self._digest.copy()
        digest.update(data)
        return digest.digest()

    def _parsed(self, batch: Batch) -> Iterator[list[list[str]]]:
        for message in batch:
            evaluation = Evaluation(parse_message(message))
            yield [[value.text for value in evaluation.values(field)] for field in self._fields]

    def _scanned(self, batch: Batch) -> Iterator[list[list[str]]]:
        from seshat.filters.scan.batch_scan import records_of

        scan = records_of(Batch(batch.data, batch.bounds), self._names)  # the batch keeps the index's scan
        for index in range(len(batch)):
            records = scan.fields(index)
            shape = tuple([record[:4] for record in records])
            places = self._known_places(shape) if len(shape) <= COMMON_SHAPE else self._places(shape)
            yield [[normalize(records[at][4].strip(" \t\r\n")) for at in each] for each in places]

    def _places(self, shape: Shape) -> list[list[int]]:
        """For each field, the records that its path leads to. Above the root is -1, at depth 0."""
        places = []
        for field in self._fields:
            reached = {-1: 0}
            for step in field.steps:
                starts, below, reached = reached, set(), {}
                for at, (name, is_attribute, parent, depth) in enumerate(shape):
                    if parent in starts or parent in below:
                        below.add(at)
                        if (
                            name == self._numbers[step.name]
                            and step.target & (Target.ATTRIBUTE if is_attribute else Target.ELEMENT)
                            and (step.deep or starts.get(parent) == depth - 1)
                        ):
                            reached[at] = depth
            places.append(list(reached))
        return places


def _field(path: str) -> Field:
    try:
        query = parse(f"EXISTS {path}")
    except QueryError:
        query = None
    if not (isinstance(query, Condition) and query.operator == "exists" and isinstance(query.subject, Field)):
        raise ValueError(f'expected a field such as /alert/identifier or @id, or "*", got {path!r}')
    return query.subject
