"""The bodies of a run of SENDs, checked in one pass of the scanner."""

from seshat.filters.batch import Batch
from seshat.filters.encoding import transcode_message
from seshat.filters.errors import MessageError
from seshat.filters.scan import Names, bad_messages

from ...common.errors import BrokerError
from ...config import Limits


def sound_part(
    bodies: list[bytes], charset: str | None, names: Names, limits: Limits
) -> tuple[Batch, BrokerError | None]:
    """The messages before the first bad one, and what is wrong with that."""
    batch, fault = Batch.of(bodies), None
    if charset or 0 in batch.data:  # UTF-16 has zeros
        bodies, fault = _transcoded(bodies, charset)
        batch = Batch.of(bodies)
    for index, error in bad_messages(batch, names, limits.message_size, limits.depth).items():
        reason = f"the body must be one XML message: {error}" if error.code == "bad-xml" else str(error)
        return Batch.of(bodies[:index]), BrokerError(error.code, reason)
    return batch, fault


def _transcoded(bodies: list[bytes], charset: str | None) -> tuple[list[bytes], BrokerError | None]:
    done = []
    try:
        for body in bodies:
            done.append(transcode_message(body, charset))
    except MessageError as error:
        return done, BrokerError(error.code, str(error))
    return done, None
