"""Produces a Kafka record for each match. The records of one saved query share a key, which orders them."""

from collections.abc import Sequence
from typing import Any, cast

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from ..bridges.kafka import checked_options, client_options, reason, topic_of
from .base import BlockingDestination, Endpoint, RefusedError, SomeRefusedError, UnavailableError
from .match import Match

POLL_TIMEOUT = 0.1
BAD_RECORD_ERRORS = (
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
)


class Kafka(BlockingDestination):
    """A Kafka topic. Its producer is kept between batches."""

    batch_size = 10_000
    idle_timeout = 60.0

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._topic = endpoint, topic_of(endpoint.url)
        defaults = client_options(endpoint.url, endpoint.login, endpoint.ca, endpoint.cert, endpoint.key) | {
            "enable.idempotence": True,  # so that the library's own retries keep the order
            "message.timeout.ms": max(10, round(1000 * endpoint.timeout)),
            "delivery.report.only.error": True,
            "partitioner": "murmur2_random",  # the same as in Kafka's Java client
        }
        self._options = checked_options(Producer, defaults, endpoint.options, endpoint.login)
        self._idle: Producer | None = None
        self._errors: list[KafkaError] = []

    def write(self, matches: Sequence[Match]) -> None:
        producer, self._idle = self._idle, None  # so that no other thread closes it while it is in use
        if producer is not None:
            producer.poll(0)
            if self._errors:  # it has lost its connections while it was idle, and may be backing off
                producer.close()
        if producer is None or self._errors:
            self._errors = []
            producer = Producer(self._options | {"error_cb": self._errors.append})
        try:
            self._produce(producer, matches)
        except KafkaException as error:
            raise UnavailableError(reason(error.args[0])) from None
        finally:
            if len(producer):  # purging an empty queue can drop records of the next batch
                producer.purge()
            self._idle = producer

    def disconnect(self) -> None:
        producer, self._idle = self._idle, None
        if producer is not None:
            producer.close()

    def _produce(self, producer: Producer, matches: Sequence[Match]) -> None:
        def report(error: KafkaError | None, record: Message) -> None:
            if error:
                failures.append(error)

        def enqueue(match: Match) -> None:
            body, headers = self._endpoint.body(match), cast(Any, match.all_headers())
            try:
                producer.produce(self._topic, body, match.query_key, on_delivery=report, headers=headers)
            except BufferError:  # the user's options can make the library's queue shorter than a batch
                self._flush(producer, failures)
                producer.produce(self._topic, body, match.query_key, on_delivery=report, headers=headers)

        failures: list[KafkaError] = []
        too_large = {}
        for index, match in enumerate(matches):
            try:
                enqueue(match)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.MSG_SIZE_TOO_LARGE:
                    raise
                too_large[index] = 'the record is larger than the option "message.max.bytes"'
        self._flush(producer, failures)
        if too_large:
            raise SomeRefusedError(too_large)

    def _flush(self, producer: Producer, failures: list[KafkaError]) -> None:
        """Waits until Kafka has every queued record, or raises the first of the delivery failures."""
        while producer.flush(POLL_TIMEOUT) and not failures:
            if any(error.code() == KafkaError._ALL_BROKERS_DOWN or error.fatal() for error in self._errors):
                raise KafkaException(self._errors[0])
        if failures:  # a server refuses all the records of a request if one of them is bad
            kind = RefusedError if failures[0].code() in BAD_RECORD_ERRORS else UnavailableError
            raise kind(reason(failures[0]))
