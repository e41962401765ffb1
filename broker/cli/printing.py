"""How `subscribe` prints a message or a notice: as it is, or as JSON."""

from collections.abc import Mapping

import msgspec

from seshat.filters.encoding import decode_message

from ..client import Message


def as_json_line(texts: Mapping[str, str], message: Message) -> bytes:
    """Write a message or a notice as JSON. `texts` has each query by where it was given."""
    facts: dict[str, object] = {"position": message.position, "topic": message.topic}
    if message.key is not None:
        facts["key"] = message.key
    if message.attempt > 1:
        facts["attempt"] = message.attempt
    if message.body:
        names = message.names or (texts if len(texts) == 1 else ())
        facts["queries"] = [texts[name] for name in names] or None
        facts |= {"headers": message.headers, "message": decode_message(message.body)}
    else:
        facts |= {"event": message.event} | ({"reason": message.reason} if message.reason else {})
    return msgspec.json.encode(facts)


def as_plain_line(name: str, message: Message) -> bytes:
    """Return a message's body, or the line for a notice. `name` is that of the subscription."""
    return message.body or _notice(message, name)


def _notice(notice: Message, name: str) -> bytes:
    """Write a notice as the line protocol does."""
    if notice.event == "gone":
        return (
            f"GONE {notice.position} {notice.topic} {name} {notice.reason} ".encode()
            + msgspec.json.encode(notice.key)
        )
    return (f"LIVE {notice.position} {name}" if notice.event == "live" else f"RESET {name}").encode()
