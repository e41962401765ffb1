"""The fields of recent messages, as far as each user may see them. They come from a sample at the root."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple

from seshat.filters.inspect import Survey
from seshat.filters.inspect.mistakes import Outline
from seshat.filters.tree import Query, outer_fields, steps_of
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Page, Sample
from seshat.overlay.topics import is_topic, topic_matches

from ..access.grants import Grants
from ..common.errors import BrokerError
from ..routing.large_queries import is_large
from ..routing.requests import awaitable
from ..routing.router import Router
from .hints import Hint, is_known, near_topic

MAX_CHECKED = 16  # names of one query, and as many paths
REFRESH_COST_FACTOR = 20  # a sample is kept for this many times as long as it took to make
QUIET_GRACE = 0.02  # and for so many seconds more, while no message is known to have come
SAMPLE_TIMEOUT = 5.0
MAX_REMEMBERED = 1000  # findings, as many queries have the same fields
MAX_SUGGESTED_TOPICS = 500  # beside those of the sample


class SampledFields:
    """The fields in the sampled messages of some topics."""

    def __init__(self, envelopes: Iterable[Envelope] = (), day_first: bool = False) -> None:
        self.survey = Survey(day_first=day_first)
        for envelope in envelopes:
            for index, message in enumerate(envelope.batch):
                self.survey.add(message, envelope.batch.headers_at(index))
        self.outline = Outline(self.survey)

    def unseen(self, query: Query) -> set[str]:
        return {step.name for step in set(steps_of(query)) if not self.survey.has_seen(step)}


class Findings(NamedTuple):
    """What a sample says of a query's fields."""

    doubtful: bool  # a newer sample may say more
    guesses: list[tuple[str, str]]  # each unknown name or path, with what was probably meant


class KnownFields:
    """The root's sample as one user may see it, and the topics that the user may know of."""

    def __init__(self) -> None:
        self.everything = SampledFields()
        self.by_topic: dict[str, SampledFields] = {}
        self.topics: set[str] = set()
        self.position = 0  # the log's head when it was taken
        self.good_until = 0.0
        self.lock = asyncio.Lock()
        self._findings: dict[tuple[object, ...], Findings] = {}

    def replace(self, everything: SampledFields, by_topic: dict[str, SampledFields], position: int) -> None:
        self.everything, self.by_topic, self.position, self._findings = everything, by_topic, position, {}

    def check(self, query: Query, topics: str) -> Findings:
        if findings := self._findings.get(key := (topics, *outer_fields(query))):
            return findings
        findings = self._examine(query, parts) if (parts := self._parts(topics)) else Findings(True, [])
        if len(self._findings) >= MAX_REMEMBERED or is_large(query):  # at most one large query is kept alive
            self._findings.clear()
        self._findings[key] = findings
        return findings

    def _parts(self, topics: str) -> list[SampledFields]:
        if topics == "*":
            return [self.everything]
        if is_topic(topics):
            return [self.by_topic[topics]] if topics in self.by_topic else []
        return [part for topic, part in self.by_topic.items() if topic_matches(topics, topic)]

    def _examine(self, query: Query, parts: list[SampledFields]) -> Findings:
        unseen = sorted(set.intersection(*(part.unseen(query) for part in parts)))
        outline = (parts[0] if len(parts) == 1 else self.everything).outline
        misplaced = list(outline.misplaced([query], MAX_CHECKED))
        guesses = (
            (name, next(filter(None, (part.survey.near(name) for part in parts)), None))
            for name in unseen[:MAX_CHECKED]
        )
        return Findings(
            bool(unseen or misplaced), [(name, near) for name, near in guesses if near] + misplaced
        )


class Fields:
    """Keeps a sample for each user, and takes a new one when it is needed."""

    def __init__(self, router: Router) -> None:
        self._router = router
        self._day_first = router.index.day_first
        self._known: defaultdict[Grants, KnownFields] = defaultdict(KnownFields)

    async def survey(self, grants: Grants) -> Survey:
        grants.require_subscribe("*")
        known = self._known[grants]
        async with known.lock:
            await self._refresh(known, grants)
        return known.everything.survey

    def forget(self) -> None:
        """Drops all samples, because users' grants have changed."""
        self._known.clear()

    def may_be_misspelt(self, query: Query, topics: str, grants: Grants) -> bool:
        """Returns whether `hints` would find anything, or would need a new sample to tell."""
        known = self._known[grants]
        if self._is_fresh(known):
            return bool(known.check(query, topics).guesses or self._topic_guesses(known, topics))
        return self._has_doubts(known, query, topics)

    async def misspelt(self, query: Query, topics: str, grants: Grants) -> list[tuple[str, str]]:
        """Returns the query's names and paths that no recent message of the topics has, with similar ones."""
        known = await self._known_for(query, topics, grants)
        return list(known.check(query, topics).guesses) if known else []

    async def hints(self, query: Query, topics: str, grants: Grants) -> list[Hint]:
        """Returns a warning for each topic and each field that looks misspelt."""
        if not (known := await self._known_for(query, topics, grants)):
            return []
        return [
            Hint("unknown-topic", f"no recent message has the topic {written}; did you mean {near}?")
            for written, near in self._topic_guesses(known, topics)
        ] + [
            Hint("unknown-field", f"no recent message has {written}; did you mean {near}?")
            for written, near in known.check(query, topics).guesses
        ]

    async def _known_for(self, query: Query, topics: str, grants: Grants) -> KnownFields | None:
        """Returns a fresh sample, or None if there is nothing to doubt or no way to the root."""
        known = self._known[grants]
        if not self._has_doubts(known, query, topics):
            return None
        async with known.lock:
            if not self._is_fresh(known):
                try:
                    await self._refresh(known, grants)
                except BrokerError:
                    return None
        return known

    def _has_doubts(self, known: KnownFields, query: Query, topics: str) -> bool:
        return known.check(query, topics).doubtful or bool(self._unknown_topics(known, topics))

    def _unknown_topics(self, known: KnownFields, topics: str) -> list[str]:
        if topics == "*":
            return []
        counted = self._router.topic_counts
        return [
            glob for glob in topics.split(",") if glob not in counted and not is_known(glob, known.topics)
        ]

    def _topic_guesses(self, known: KnownFields, topics: str) -> list[tuple[str, str]]:
        unknown = self._unknown_topics(known, topics)
        return [(glob, near) for glob in unknown if (near := near_topic(glob, known.topics))]

    def _is_fresh(self, known: KnownFields) -> bool:
        unchanged = known.position == self._router.position
        return time.monotonic() < known.good_until + QUIET_GRACE * unchanged

    async def _refresh(self, known: KnownFields, grants: Grants) -> None:
        started = time.monotonic()
        try:
            page = await self._sample(known.position)
            if page.last != known.position:
                envelopes: list[Envelope] | Exception = await awaitable(
                    partial(self._router.admission.restrict, page, grants)
                )
                if isinstance(envelopes, Exception):
                    raise envelopes
                surveys = await asyncio.to_thread(self._survey, envelopes) if envelopes else self._survey([])
                known.replace(*surveys, page.last)
            others = [
                *islice(self._router.topic_counts, MAX_SUGGESTED_TOPICS),
                *self._router.root_status.keyed,
            ]
            known.topics = {*known.by_topic, *filter(grants.may_receive, others)}
        finally:
            known.good_until = started + REFRESH_COST_FACTOR * (time.monotonic() - started)

    async def _sample(self, after: int) -> Page:
        if self._router.root_status.connected:
            answer: asyncio.Future[Page] = awaitable(partial(self._router.requests.request, Sample(after)))
            if answer.done() or (await asyncio.wait([answer], timeout=SAMPLE_TIMEOUT))[0]:
                return answer.result()
        raise BrokerError("no-parent", "the broker is not connected to the root")

    def _survey(self, envelopes: list[Envelope]) -> tuple[SampledFields, dict[str, SampledFields]]:
        """Returns the fields of all topics together, and those of each."""
        everything, topics = SampledFields(envelopes, self._day_first), {each.topic for each in envelopes}
        if len(topics) == 1:
            return everything, dict.fromkeys(topics, everything)
        return everything, {
            topic: SampledFields((each for each in envelopes if each.topic == topic), self._day_first)
            for topic in sorted(topics)
        }
