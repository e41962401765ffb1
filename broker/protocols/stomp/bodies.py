"""The bodies of a run of SENDs, checked in one pass of the scanner."""

from seshat.filters.batch import Batch
from seshat.filters.errors import MessageError
from seshat.filters.scan import Names, check_message
from seshat.filters.scan.checking import unfit
from seshat.filters.scan.document import too_deep
from seshat.filters.scan.encoding import narrow

from ...common.errors import BrokerError
from ...config import Limits
from .reader import too_large


def sound_part(bodies: list[bytes], names: Names, limits: Limits) -> tuple[Batch, BrokerError | None]:
    """The messages before the first bad one, and what is wrong with that."""
    batch, fault = Batch.of(bodies), None
    if 0 in batch.data:  # UTF-16, which is converted on entry
        bodies, fault = _narrowed(bodies)
        batch = Batch.of(bodies)
    if bad := unfit(batch, names, limits.message_size, limits.depth):
        return Batch.of(bodies[: bad[0]]), _fault(bodies[bad[0]], limits)
    return batch, fault


def _narrowed(bodies: list[bytes]) -> tuple[list[bytes], BrokerError | None]:
    done = []
    try:
        for body in bodies:
            done.append(narrow(body))
    except MessageError as error:
        return done, BrokerError("bad-xml", str(error))
    return done, None


def _fault(body: bytes, limits: Limits) -> BrokerError:
    try:
        check_message(body, limits.depth)
    except MessageError as error:
        if str(error) == too_deep(limits.depth):
            return BrokerError("too-large", str(error))
        return BrokerError("bad-xml", f"the body must be one XML message: {error}")
    return too_large(limits.message_size)
