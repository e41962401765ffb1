"""Writes what the subscriptions of a line connection receive."""

from ...network.output import OutputQueue
from ...routing.changes import Changes
from ...routing.delivery import Delivery
from . import wire


class DeliveryWriter:
    """The part of a line connection that runs for each delivery, and is therefore compiled."""

    def start_writing(self, output: OutputQueue) -> None:
        self.output = output
        self.framed = False
        self.told_position = 0  # how far the client knows that it has got, in framed mode

    def deliver(self, delivery: Delivery) -> None:
        batch = delivery.batch
        if self.framed:
            layout = wire.FRAMED if batch.attempt == 1 else wire.framed_again(batch.attempt)
            self.output.write(delivery.fill_in((layout,), wire.FRAME_OVERHEAD), can_wait=batch.can_wait)
            self.told_position = delivery.last_position
        else:
            self.output.write(delivery.lines(), can_wait=batch.can_wait)

    def deliver_changes(self, changes: Changes) -> None:
        layouts = wire.FRAMED_CHANGES if self.framed else wire.RAW_CHANGES
        self.output.write(changes.fill_in(layouts, wire.CHANGE_OVERHEAD), can_wait=changes.batch.can_wait)

    def live(self, name: str, position: int) -> None:
        self.output.write(wire.live(name, position))

    def reset(self, name: str) -> None:
        self.output.write(wire.reset(name))

    def gap(self, name: str, first: int, last: int) -> None:
        self.output.write(wire.warning("gap", f"name={name} from={first} to={last}"))
