"""What every destination does, and how it fails."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ..common.threads import in_own_thread
from .match import Match


class UnavailableError(Exception):
    """The destination may take these matches later."""


class RefusedError(Exception):
    """The destination will never take one of these matches, and has taken none of the others."""


class Destination(ABC):
    """It is made from an `Endpoint`, raises ValueError if that will not do, and connects only to send."""

    most = 1  # matches in one `send`

    @abstractmethod
    async def send(self, matches: Sequence[Match]) -> None:
        """Returns once the receiver has them all. Any error but RefusedError means: try again."""

    @abstractmethod
    async def close(self) -> None:
        """Lets go of any connection. A later `send` makes another."""


class BlockingDestination(Destination):
    most = 1000

    @abstractmethod
    def write(self, matches: Sequence[Match]) -> None:
        """As `send`, in a thread."""

    def disconnect(self) -> None:
        """As `close`, in a thread."""

    async def send(self, matches: Sequence[Match]) -> None:
        await in_own_thread(lambda: self.write(matches))

    async def close(self) -> None:
        await in_own_thread(self.disconnect)
