from array import array
from typing import Any

from ..errors import MessageError
from .plain import Names

class Scan:
    errors: dict[int, MessageError]
    has_json: bool
    def take(self, indices: array[int]) -> Scan: ...

def records_of(batch: Any, names: Names, depth: int = 256) -> Scan: ...
