"""`/metrics`, for Prometheus. Topics are the only labels that clients choose, and their number is bounded."""

from collections.abc import Iterator
from dataclasses import asdict

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from seshat.filters.scan import SCANNER

from ...calls import Monitor
from ...common.version import VERSION
from .guard import signed_in

COUNTERS = {
    "messages_in": ("messages_in", "Well-formed messages from publishers, sources, children and the parent."),
    "messages_out": ("messages_out", "Messages handed to subscribers and children."),
    "rejected": ("messages_rejected", "Messages that were malformed or too large."),
    "refused": ("messages_refused", "Messages that were not permitted or not admitted."),
    "duplicates": ("messages_duplicate", "Messages that were dropped as repeats."),
    "acknowledged": ("group_acknowledged", "Acknowledgements of messages by the members of groups."),
    "retried": ("group_retried", "Further attempts at messages in groups."),
    "dead": ("group_dead", "Messages that groups have given up."),
    "gaps": ("group_gaps", "Times that the log no longer had what a group was owed."),
}


class Metrics(Collector):
    """Reads the broker's own counters when it is scraped, so no message pays for it."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._requests: dict[tuple[str, str], int] = {}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    async def expose(self, request: web.Request) -> web.Response:
        (await signed_in(request)).session.grants.require_admin()
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return web.Response(body=encode(self._registry), headers={"Content-Type": content_type})

    @web.middleware
    async def count(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        response = await handler(request)
        resource = request.match_info.route.resource
        labels = resource.canonical if resource else "other", str(response.status)
        self._requests[labels] = self._requests.get(labels, 0) + 1
        return response

    def collect(self) -> Iterator[Metric]:
        yield InfoMetricFamily("seshat_build", "What is running.", {"version": VERSION, "scanner": SCANNER})
        counts = self._monitor.router.counters.as_dict() | asdict(self._monitor.sessions.groups.totals)
        for key, (name, meaning) in COUNTERS.items():
            yield CounterMetricFamily(f"seshat_{name}", meaning, counts[key])
        for name, value, meaning in self._monitor.gauges():
            yield GaugeMetricFamily(f"seshat_{name}", meaning, value)
        router = self._monitor.router
        yield CounterMetricFamily("seshat_matching_seconds", "Time spent on queries.", router.book_costs())
        topics = CounterMetricFamily("seshat_topic_messages", "Messages in the stream.", labels=["topic"])
        for topic, count in router.topic_counts.series().items():
            topics.add_metric([topic], count)
        yield topics
        requests = CounterMetricFamily(
            "seshat_http_requests", "HTTP requests answered, less event streams.", labels=["route", "code"]
        )
        for labels, count in self._requests.items():
            requests.add_metric(labels, count)
        yield requests
