"""What decoding gives besides batches and rejections."""

from typing import NamedTuple

from seshat.filters.batch import Batch
from seshat.filters.framing import Rejected


class Notice(NamedTuple):
    """A guess that the user should know of. Nothing was lost."""

    text: str


class InputError(ValueError):
    """The rest of this input cannot be read. Everything before the fault has been handed out."""

    def __init__(self, reason: str, code: str = "bad-xml") -> None:
        super().__init__(reason)
        self.code = code


Event = Batch | Rejected | Notice
