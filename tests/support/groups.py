"""Members of groups, on the line protocol."""

from .brokers import wait_for
from .saved import call


def answer(peer, verb, messages, group="g"):
    return peer.ask(f"{verb} {group} {' '.join(str(message.position) for message in messages)}")


def ack(peer, messages, group="g"):
    assert answer(peer, "ACK", messages, group) == "+OK"
    return messages


def nack(peer, messages, group="g"):
    assert answer(peer, "NACK", messages, group) == "+OK"
    return messages


def arrived(peer):
    """Returns all that the broker has handed to a member so far."""
    peer.ok("PING")
    peer.ok("PING")  # a group hands out in the turn of the event loop after the cause
    return peer.receive(len(peer.messages))


def attempts(messages):
    return [(message.body, message.meta.get("attempt", 1)) for message in messages]


def listed(peer, **arguments):
    return {group["name"]: group for group in call(peer, "groups.list", **arguments)["items"]}


def await_counts(broker, group="g", **counts):
    peer = broker.connect()
    wait_for(lambda: counts.items() <= listed(peer).get(group, {}).items())
