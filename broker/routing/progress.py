"""How a subscription reports its progress to whatever stores that."""

from typing import Protocol


class ProgressWatcher(Protocol):
    """Follows the progress of one subscription, in order to store it. It hears before the client does."""

    def delivered(self, first: int, last: int) -> None:
        """Reports that the subscription's next messages lie between these positions."""

    def missed(self, first: int, last: int) -> None:
        """Reports that these positions are a gap."""

    def rewound(self, position: int) -> None:
        """Reports that the subscription goes back to this position, as the log has not got any further."""

    def ended(self, position: int) -> None:
        """Reports that the subscription has ended, with its cursor at this position."""
