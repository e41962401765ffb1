"""Parses the headers of a client's frames. Each error says what to write instead."""

import math
import re
from collections.abc import Callable

from seshat.overlay.topics import MAX_GLOBS, glob_list, is_glob, is_topic

from ...common.errors import BrokerError
from ...groups import MAX_PREFETCH, MemberOptions
from ...routing.subscriber import Since
from ...session.requests import is_position, parse_group, parse_since
from .reader import StompFrame
from .wire import VERSIONS

ACK_MODES = ("auto", "client", "client-individual")
NAMING_HEADERS = ("durable-subscription-name", "activemq.subscriptionName")
PREFETCH_HEADERS = ("activemq.prefetchSize", "prefetch-count")
DEFAULT_PREFETCH = 1000  # as in ActiveMQ
MAX_NAME_LENGTH = 255


def version_of(frame: StompFrame) -> str:
    offered = {version.strip() for version in frame.headers.get("accept-version", "1.0").split(",")}
    if not (shared := offered.intersection(VERSIONS)):
        raise BrokerError("syntax", "this broker speaks STOMP 1.1 and 1.2; write accept-version:1.1,1.2")
    return max(shared)


def heart_beat_of(frame: StompFrame) -> tuple[int, int]:
    """Returns how often the client can send, and how often it wants to hear, in milliseconds."""
    if not (
        found := re.fullmatch(r" *([0-9]{1,10}) *, *([0-9]{1,10}) *", frame.headers.get("heart-beat", "0,0"))
    ):
        raise BrokerError("syntax", "heart-beat expects two numbers of milliseconds, as in 10000,10000")
    return int(found[1]), int(found[2])


def topic_of(frame: StompFrame) -> str:
    """Returns the topic. A SUBSCRIBE may have globs, and several destinations with commas, as in ActiveMQ."""
    if queue := queue_of(frame):
        return queue
    destination = frame.required("destination")
    if frame.command != "SUBSCRIBE":
        return _topic_in(destination, is_topic)
    # ActiveMQ's closing > is a * too.
    globs = [_topic_in(re.sub(r">\Z", "*", each), is_glob) for each in destination.split(",", MAX_GLOBS - 1)]
    return glob_list(globs)


def _topic_in(destination: str, is_valid: Callable[[str], bool]) -> str:
    if not (destination.startswith("/topic/") and is_valid(name := destination.removeprefix("/topic/"))):
        raise BrokerError(
            "syntax",
            "write the destination as /topic/NAME or /queue/NAME, "
            "with up to 255 letters, digits, '.', '_' or '-'",
        )
    return name


def queue_of(frame: StompFrame) -> str:
    """Returns the name of the queue, which is that of its topic and its group, or nothing for a topic."""
    destination = frame.required("destination")
    if not destination.startswith("/queue/"):
        return ""
    return parse_group(destination.removeprefix("/queue/"), "the name after /queue/")


def terms_of(frame: StompFrame) -> MemberOptions:
    """Returns a queue consumer's options. It works in order, so a crash fails only its oldest message."""
    prefetch = DEFAULT_PREFETCH
    if header := next(filter(frame.headers.__contains__, PREFETCH_HEADERS), None):
        if not is_position(text := frame.headers[header].strip()):
            raise BrokerError("syntax", f"{header} expects a whole number")
        if not int(text) and header == "activemq.prefetchSize":
            raise BrokerError(
                "syntax", f"{header} expects 1 or more, as STOMP has no way to ask for a message"
            )
        prefetch = min(int(text) or MAX_PREFETCH, MAX_PREFETCH)  # for RabbitMQ, 0 is no limit
    return MemberOptions(prefetch, ack_wait=math.inf, failed_on_disconnect=1)


def selector_of(frame: StompFrame) -> str:
    selector = frame.headers.get("selector", "")
    if re.search(r"(?i)(?:^|\(|\b(?:AND|OR|NOT)\s)\s{0,99}X(?:PATH|QUERY)\s*['\"]", selector):
        raise BrokerError(
            "syntax",
            "XPATH selectors are not supported; write SQL over the body's fields: "
            """for XPATH '//Quote[Symbol="X" and Price>100]', write Symbol = 'X' AND Price > 100""",
        )
    return selector if selector.strip() else ""


def ack_mode_of(frame: StompFrame) -> str:
    if (mode := frame.headers.get("ack", "auto")) not in ACK_MODES:
        raise BrokerError("syntax", f"ack expects one of {', '.join(ACK_MODES)}")
    return mode


def since_of(frame: StompFrame) -> Since | None:
    return parse_since(frame.headers["from"], "from") if "from" in frame.headers else None


def id_of(frame: StompFrame) -> str:
    if len(frame.required("id")) > MAX_NAME_LENGTH:
        raise BrokerError("too-large", f"an id may have {MAX_NAME_LENGTH} characters")
    return frame.headers["id"]


def durable_name_of(frame: StompFrame, client_id: str, *, implied: bool = False) -> str | None:
    """Returns the durable name, if any. With `implied` or RabbitMQ's durable:true, the id serves as one."""
    given = [frame.headers[header] for header in NAMING_HEADERS if frame.headers.get(header)]
    if not (given or implied or frame.headers.get("durable") == "true"):
        return None
    name = ".".join(filter(None, (client_id, given[0] if given else id_of(frame))))
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise BrokerError(
            "syntax", f"client-id and a durable name may have {MAX_NAME_LENGTH} printable characters together"
        )
    return name


def refuse_transactions(frame: StompFrame) -> None:
    if "transaction" in frame.headers or frame.command in ("BEGIN", "COMMIT", "ABORT"):
        raise BrokerError(
            "syntax",
            "transactions are not supported; send without one, and ask for a receipt on the last frame",
        )
