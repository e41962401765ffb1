"""Current state over HTTP: the events of a subscription that follows keys, and `GET /current`."""

import msgspec

from seshat.filters.encoding import decode_message

from ...routing.changes import Changes, KeyChange
from . import answers
from .event_stream import EventStream, message_event


class ChangeStream(EventStream):
    """The events of `/events` with `current`, `gone`, `entering` or `every`."""

    current = False  # messages are `set` events
    resumed_after: int | None = None  # the client's last position, if it cannot be resumed from

    def subscribed(self, confirmed: bool) -> None:
        if self.resumed_after is not None and self.current:
            self.reset()
        super().subscribed(confirmed)
        if self.resumed_after is not None and not self.current and self._told_position > self.resumed_after:
            self.notice("gap", {"from": self.resumed_after + 1, "to": self._told_position})

    def deliver_changes(self, changes: Changes) -> None:
        self._told_position = max(self._told_position, changes.span()[1])
        self._send(
            b"".join([self._render(changes, change) for change in changes]), can_wait=changes.batch.can_wait
        )

    def live(self, position: int) -> None:
        self._send(b'id: %d\nevent: live\ndata: {"position":%d}\n\n' % (position, position))

    def reset(self) -> None:
        self.notice("reset", {})

    def _render(self, changes: Changes, change: KeyChange) -> bytes:
        if not (change.reason or self.current):
            return message_event(changes.batch.envelope, change.row, change.key)
        kind = b"gone" if change.reason else b"set"
        return b"id: %d\nevent: %b\ndata: %b\n\n" % (change.position, kind, _as_json(changes, change))


class CurrentLines(ChangeStream):
    """The answer to `GET /current`. If it cannot be completed, the body lacks its last chunk."""

    content_type = "application/x-ndjson"

    def subscribed(self, confirmed: bool) -> None:
        if not confirmed:
            self.close("no-parent", "the broker is not connected to the root")

    def live(self, position: int) -> None:
        self._send(b"")
        self._end()

    def reset(self) -> None:
        self.close("gap", "the snapshot was interrupted; ask again")

    def tick(self) -> None:
        pass

    def notice(self, kind: str, details: object) -> None:
        pass

    def tell_position(self) -> None:
        pass

    def close(self, code: str, text: str) -> None:
        fault = msgspec.json.encode(answers.fault(code, text)) + b"\n"
        if self.begun.is_set():
            self._send(fault)
        else:
            self._output.write(answers.last_answer(answers.STATUSES.get(code, 503), fault, self._headers))
        self._end()

    def _end(self) -> None:
        self._session.close()
        self._output.close()

    def _render(self, changes: Changes, change: KeyChange) -> bytes:
        return _as_json(changes, change) + b"\n"


def _as_json(changes: Changes, change: KeyChange) -> bytes:
    envelope = changes.batch.envelope
    facts: dict[str, object] = {
        "position": change.position,
        "topic": envelope.topic,
        "key": msgspec.Raw(change.key),
    }
    if change.reason:
        return msgspec.json.encode(facts | {"reason": change.reason})
    if headers := envelope.batch.headers_at(change.row):
        facts["headers"] = headers
    return msgspec.json.encode(facts | {"message": decode_message(envelope.batch[change.row])})
