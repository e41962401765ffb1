"""STOMP queues. A queue is the group of that name, and acknowledgements mean what they do in ActiveMQ."""

from contextlib import suppress

from ...common.errors import BrokerError
from ...session.memberships import Membership
from .reader import StompFrame


class QueueConsumer:
    """Turns the ACKs and NACKs of a subscription to a queue into answers to its group."""

    def __init__(self, membership: Membership, mode: str) -> None:
        self.name = membership.group.name
        self.writing: list[int] = []  # in auto mode, the positions that may still be in the output queue
        self._membership = membership
        self._cumulative = mode == "client"

    def answer(self, frame: StompFrame, position: int) -> None:
        """Takes an ACK or a NACK. A NACK is for one message in either mode, and gives it up at once."""
        membership = self._membership
        if frame.command == "NACK":
            final = frame.headers.get("requeue") != "true"
            membership.group.reject(membership.member, [position], final=final)
        else:
            positions = membership.held_up_to(position) if self._cumulative else [position]
            membership.group.acknowledge(membership.member, positions)

    def all_written(self) -> None:
        written, self.writing = self.writing, []
        with suppress(BrokerError):  # the group has been removed, or the root has another log
            self._membership.group.acknowledge(self._membership.member, written)
