"""The source for `kafka://HOST:PORT,HOST:PORT/TOPIC`: a member of a consumer group, through confluent-kafka.

An offset is stored only when the root has its record, and only stored offsets are committed.
"""

import asyncio
import logging
import re
import syslog
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, Message, TopicPartition

from seshat.filters.errors import MessageError
from seshat.filters.headers import encode_headers

from ..bridges.kafka import Options, checked_options, client_options, reason, topic_of
from ..common.scheduler import in_own_thread
from ..config import SourceSettings, flattened
from ..publishing import Intake
from .base import SourceError
from .records import Inbox, RecordSource

RECORDS_AT_ONCE = 2000
POLL_TIMEOUT = 0.1
PROBE_TIMEOUT = 1.0
COMMIT_INTERVAL = 0.5
PAUSE_AFTER = 1.0  # seconds with a full inbox. Pausing drops prefetched records, so it is not done at once
HANDOVER_TIMEOUT = 2.0  # for the root to confirm a partition's last records, before another member gets it
CLOSE_TIMEOUT = 2.0
# The library gives its own errors names with an underscore. They are public all the same.
UNREACHABLE = (
    KafkaError._TRANSPORT,
    KafkaError._RESOLVE,
    KafkaError._TIMED_OUT,
    KafkaError._ALL_BROKERS_DOWN,
)
# After these errors a probe would succeed, although the source is still down.
NOT_PROBED = (KafkaError.GROUP_AUTHORIZATION_FAILED,)
DEFAULTS: Options = {
    "session.timeout.ms": 10_000,  # how long a dead member keeps its partitions
    "queued.max.messages.kbytes": 16 << 10,
    "fetch.queue.backoff.ms": 5,  # by default, fetching stops for a second whenever that queue is full
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "earliest",  # if Kafka has evicted our offset, this skips the fewest records
}


class KafkaSource(RecordSource):
    """Reads a Kafka topic. Each attempt joins the consumer group with a new `GroupMember`."""

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        self.kafka_topic = topic_of(settings.url)
        configured = flattened(settings.options)
        self._group_option = configured.get("group.id")
        if configured.get("enable.auto.offset.store", "false") != "false":
            raise ValueError(
                "options: enable.auto.offset.store would acknowledge records before the root has them"
            )
        defaults = DEFAULTS | client_options(
            settings.url, self.login, settings.ca, settings.cert, settings.key
        )
        if configured.get("group.protocol") == "consumer":
            del defaults["session.timeout.ms"]  # in that protocol, it is for the server to set
        self._options = checked_options(Consumer, defaults | {"group.id": "-"}, configured, self.login)
        start = settings.start or ("" if "auto.offset.reset" in configured else "latest")
        # Where to begin in a partition for which the group has no offset. For "latest", None until known.
        self.first_offsets: dict[int, int] | None = None if start == "latest" else {}

    def note_eviction(self, partition: str) -> None:
        self.warn("Kafka evicted records before they were read", partition=int(partition))

    async def receive(self, inbox: Inbox) -> None:
        self.group = self._group_option or self.group
        member = GroupMember(self, self._options | {"group.id": self.group}, inbox)
        running = in_own_thread(member.run)
        try:
            await asyncio.shield(running)
        except KafkaException as error:
            raise SourceError(reason(error.args[0])) from None
        finally:
            member.stopping.set()
            running.add_done_callback(lambda _: running.exception())
            await asyncio.wait([running], timeout=CLOSE_TIMEOUT)


class EvictionWatcher(logging.Handler):
    """Reads the library's log, as only that tells when it has skipped records that Kafka no longer had."""

    def __init__(self, report: Callable[[str], None]) -> None:
        super().__init__()
        self._report = report

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.search(r"\[(\d+)\]: offset reset .* out of range", record.getMessage()):
            self._report(found[1])


class GroupMember:
    """One consumer. It is made on the event loop, and then runs in a thread of its own."""

    def __init__(self, source: KafkaSource, options: Options, inbox: Inbox) -> None:
        self.stopping = threading.Event()
        self._source, self._topic, self._inbox = source, source.kafka_topic, inbox
        log = logging.Logger("librdkafka")
        log.addHandler(EvictionWatcher(partial(self._tell, source.note_eviction)))
        callbacks = {"error_cb": self._note_error, "on_commit": self._note_commit, "logger": log}
        self._options = options | callbacks | {"log_level": syslog.LOG_WARNING}
        self._loop = asyncio.get_running_loop()
        self._handover: Future[None] | None = None  # is done once the inbox has room for more
        self._confirmed: SimpleQueue[list[list[Message]]] = SimpleQueue()
        self._unconfirmed = 0  # batches
        self._uncommitted, self._next_commit = False, 0.0
        self._error: KafkaError | None = None  # why the source is down
        self._failure: KafkaException | None = None  # why this consumer cannot go on
        strategy = options.get("partition.assignment.strategy", "")
        self._is_cooperative = "cooperative" in strategy or options.get("group.protocol") == "consumer"
        self._subscribed = self._joined = self._paused = False
        inbox.acknowledge = self._confirmed.put

    def run(self) -> None:
        self._consumer = consumer = Consumer(self._options)
        try:
            while not self.stopping.is_set():
                if self._failure:
                    raise self._failure
                if not self._subscribed or (self._error and self._error.code() not in NOT_PROBED):
                    self._probe()
                self._wait_for_room()
                self._store_offsets()
                if self._uncommitted and time.monotonic() >= self._next_commit:
                    self._commit(wait=False)
                # `consume` would wait for a full batch, so it is only asked for what is there.
                if records := consumer.consume(RECORDS_AT_ONCE, 0):
                    self._hand_over(records)
                elif (record := consumer.poll(POLL_TIMEOUT)) is not None:
                    self._hand_over([record, *consumer.consume(RECORDS_AT_ONCE, 0)])
        finally:
            consumer.close()  # which revokes its partitions

    # The connection. The library reconnects by itself, and so keeps our place in the group.

    def _probe(self) -> None:
        """Checks that the cluster answers, by asking for the topic. After the first answer, it subscribes."""
        consumer, source, timeout = self._consumer, self._source, self._source.limits.handshake_timeout
        try:
            topic = consumer.list_topics(self._topic, timeout=PROBE_TIMEOUT).topics[self._topic]
            if topic.error:
                if topic.error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART and source.first_offsets is None:
                    source.first_offsets = {}  # once the topic is created, all of its records are new
                self._note_error(topic.error)
                self.stopping.wait(PROBE_TIMEOUT)
                return
            if source.first_offsets is None:
                ends = [TopicPartition(self._topic, number, OFFSET_END) for number in topic.partitions]
                ends = consumer.offsets_for_times(ends, timeout=timeout)
                source.first_offsets = {end.partition: end.offset for end in ends}
        except KafkaException:
            if self._error:
                self._tell(source.down, reason(self._error))
            return
        if not self._subscribed:
            consumer.subscribe([self._topic], self._assigned, self._revoked, self._lost)
            self._subscribed = True
        self._recover()

    def _note_error(self, error: KafkaError) -> None:
        """Keeps the first error of an outage, as the later ones say less, such as "all brokers are down"."""
        if error.fatal():
            self._failure = KafkaException(error)
        elif self._error is None or error.code() not in (*UNREACHABLE, self._error.code()):
            self._error = error
            if error.code() not in UNREACHABLE:  # that may be one server of many, which a probe will tell
                self._tell(self._source.down, reason(error))

    def _recover(self) -> None:
        self._error = None
        if self._joined:
            self._tell(partial(self._source.up, group=self._source.group))

    def _tell(self, report: Callable[..., None], *arguments: object) -> None:
        """Calls a method of the source on the event loop."""
        if not self.stopping.is_set():
            self._loop.call_soon_threadsafe(report, *arguments)

    # Partitions. No exception may leave these callbacks, as the library would go on half-way.

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        try:
            starts = self._starts_of_new(partitions)
            partitions = [starts.get(each.partition, each) for each in partitions]
            (consumer.incremental_assign if self._is_cooperative else consumer.assign)(partitions)
            consumer.resume(partitions)  # a pause outlasts a rebalance
        except KafkaException as error:
            self._failure = error
            return
        if starts:  # or a restart before the first record would skip to a later start
            with suppress(KafkaException):  # the group is rebalancing again, which brings us back here
                consumer.commit(offsets=list(starts.values()), asynchronous=False)
        self._joined = True
        self._recover()

    def _starts_of_new(self, partitions: list[TopicPartition]) -> dict[int, TopicPartition]:
        """Returns start offsets for the partitions that have none committed. The default is the earliest."""
        if not (partitions and (first := self._source.first_offsets)):
            return {}
        committed = self._consumer.committed(partitions, timeout=self._source.limits.handshake_timeout)
        new = [each.partition for each in committed if each.offset < 0 and each.partition in first]
        return {number: TopicPartition(self._topic, number, first[number]) for number in new}

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._store_offsets(timeout=0 if self.stopping.is_set() else HANDOVER_TIMEOUT)
        self._commit(wait=True)

    def _lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Commits nothing, as another member may have the partitions already."""

    # Records

    def _wait_for_room(self) -> None:
        """Pauses the partitions while the inbox is full. Polling must go on, or the group would drop us."""
        deadline = time.monotonic() + (0 if self._paused else PAUSE_AFTER)
        while self._handover and wait([self._handover], POLL_TIMEOUT).not_done:
            if time.monotonic() >= deadline or self.stopping.is_set():
                self._consumer.pause(self._consumer.assignment())
                self._paused = True
                return
        if self._paused:
            self._consumer.resume(self._consumer.assignment())
            self._paused = False

    def _hand_over(self, records: list[Message]) -> None:
        if any(map(Message.error, records)):
            for error in filter(None, map(Message.error, records)):
                if error.code() != KafkaError._PARTITION_EOF:
                    self._note_error(error)
            records = [record for record in records if not record.error()]
        elif self._error:
            self._recover()
        if records and not (self._failure or self.stopping.is_set()):
            latest = dict(zip(map(Message.partition, records), records, strict=True))
            self._unconfirmed += 1
            filling = self._fill(*self._contents(records), list(latest.values()))
            self._handover = asyncio.run_coroutine_threadsafe(filling, self._loop)

    def _contents(self, records: list[Message]) -> tuple[list[bytes], list[bytes]]:
        """Returns the records' values, and their encoded headers."""
        if not (any(map(Message.key, records)) or any(map(Message.headers, records))):
            return [value or b"" for value in map(Message.value, records)], [b""] * len(records)
        values, headers = [], []
        for record in records:
            pairs: Any = record.headers() or ()
            named = {name: _text(value) for name, value in pairs if name}
            if key := record.key():
                named["kafka-key"] = _text(key)
            try:
                headers.append(encode_headers(named))
            except MessageError as error:
                self._tell(self._source.publisher.reject, str(error))
            else:
                values.append(record.value() or b"")
        return values, headers

    async def _fill(self, values: list[bytes], headers: list[bytes], latest: list[Message]) -> None:
        self._inbox.extend(values, headers, latest)
        await self._inbox.room()

    # Offsets

    def _store_offsets(self, timeout: float = 0) -> None:
        """Stores the offsets of the batches that the root has, and waits for the rest up to `timeout`."""
        deadline = time.monotonic() + timeout
        with suppress(Empty):
            while self._unconfirmed:
                batches = self._confirmed.get(timeout=max(0, deadline - time.monotonic()))
                self._unconfirmed -= len(batches)
                self._uncommitted = True
                for record in chain.from_iterable(batches):
                    with suppress(KafkaException):  # another member has its partition now
                        self._consumer.store_offsets(record)

    def _commit(self, *, wait: bool) -> None:
        self._uncommitted, self._next_commit = False, time.monotonic() + COMMIT_INTERVAL
        with suppress(KafkaException):  # the records then come again
            self._consumer.commit(asynchronous=not wait)  # type: ignore[call-overload]

    def _note_commit(self, error: KafkaError | None, partitions: list[TopicPartition]) -> None:
        if error and error.code() != KafkaError._NO_OFFSET:
            self._uncommitted = True
            self._tell(partial(self._source.warn, "offsets could not be committed", reason=reason(error)))


def _text(value: bytes | str | None) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value or ""
