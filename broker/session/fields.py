"""The fields of recent messages, as far as each user may see them. They come from a sample at the root."""

import asyncio
import time
from collections import defaultdict
from functools import partial

from seshat.filters.inspect import Survey
from seshat.filters.inspect.mistakes import Outline
from seshat.filters.tree import Query, steps_of
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Page, Sample

from ..access.grants import Grants
from ..common.errors import BrokerError
from ..routing.requests import awaitable
from ..routing.router import Router

MAX_CHECKED = 16  # names of one query, and as many paths
REFRESH_COST_FACTOR = 20  # a sample is kept for this many times as long as it took to make
QUIET_GRACE = 0.02  # and for so many seconds more, while no message is known to have come
SAMPLE_TIMEOUT = 5.0


class KnownFields:
    """The root's sample as one user may see it."""

    def __init__(self) -> None:
        self.survey = Survey()
        self.outline = Outline(self.survey)
        self.position = 0  # the log's head when it was taken
        self.good_until = 0.0
        self.lock = asyncio.Lock()

    def unseen(self, query: Query) -> list[str]:
        return sorted({step.name for step in steps_of(query) if not self.survey.has_seen(step)})

    def misplaced(self, query: Query) -> list[tuple[str, str]]:
        return list(self.outline.misplaced([query], MAX_CHECKED))

    def has_doubts(self, query: Query) -> bool:
        return bool(self.unseen(query) or self.misplaced(query))

    def guesses(self, query: Query) -> list[tuple[str, str]]:
        guesses = ((name, self.survey.near(name)) for name in self.unseen(query)[:MAX_CHECKED])
        return [(name, near) for name, near in guesses if near] + self.misplaced(query)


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
        return known.survey

    def forget(self) -> None:
        """Drops all samples, because users' grants have changed."""
        self._known.clear()

    def may_be_misspelt(self, query: Query, grants: Grants) -> bool:
        """Returns whether `misspelt` would find anything, or would need a new sample to tell."""
        known = self._known[grants]
        return bool(known.guesses(query) if self._is_fresh(known) else known.has_doubts(query))

    async def misspelt(self, query: Query, grants: Grants) -> list[tuple[str, str]]:
        """Returns the query's names and paths that no recent message has, each with a similar one."""
        known = self._known[grants]
        if not known.has_doubts(query):
            return []
        async with known.lock:
            if not self._is_fresh(known):
                try:
                    await self._refresh(known, grants)
                except BrokerError:
                    return []
        return known.guesses(query)

    def _is_fresh(self, known: KnownFields) -> bool:
        unchanged = known.position == self._router.position
        return time.monotonic() < known.good_until + QUIET_GRACE * unchanged

    async def _refresh(self, known: KnownFields, grants: Grants) -> None:
        started = time.monotonic()
        try:
            page = await self._sample(known.position)
            if page.last != known.position:
                envelopes = self._router.admission.visible(page.envelopes, grants)
                survey = await asyncio.to_thread(self._survey, envelopes) if envelopes else Survey()
                known.survey, known.outline, known.position = survey, Outline(survey), page.last
        finally:
            known.good_until = started + REFRESH_COST_FACTOR * (time.monotonic() - started)

    async def _sample(self, after: int) -> Page:
        if self._router.root_status.connected:
            answer: asyncio.Future[Page] = awaitable(partial(self._router.requests.request, Sample(after)))
            if answer.done() or (await asyncio.wait([answer], timeout=SAMPLE_TIMEOUT))[0]:
                return answer.result()
        raise BrokerError("no-parent", "the broker is not connected to the root")

    def _survey(self, envelopes: list[Envelope]) -> Survey:
        survey = Survey(day_first=self._day_first)
        for envelope in envelopes:
            for index, message in enumerate(envelope.batch):
                survey.add(message, envelope.batch.headers_at(index))
        return survey
