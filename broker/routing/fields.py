"""What fields the stream has lately, as far as each user may know."""

import asyncio
import time
from collections import defaultdict

from seshat.filters.inspect import Survey
from seshat.filters.inspect.mistakes import Outline
from seshat.filters.syntax import names
from seshat.filters.tree import Query
from seshat.overlay.stream import Numbered, Page, Sample

from ..access.grants import Grants
from ..common.errors import BrokerError
from .router import Router

MOST_CHECKED = 16  # names of one query, and as many paths
REST = 20  # checking new queries takes no more than one part in so many of the time
PATIENCE = 5.0


class Known:
    """The root's sample as one user may see it."""

    def __init__(self) -> None:
        self.survey = Survey()
        self.outline = Outline(self.survey)
        self.position = 0  # the log's head when it was taken
        self.good_until = 0.0
        self.lock = asyncio.Lock()

    def unseen(self, query: Query) -> list[str]:
        return sorted(name for name in names(query) if name != "*" and name not in self.survey)

    def misplaced(self, query: Query) -> list[tuple[str, str]]:
        return list(self.outline.misplaced([query], MOST_CHECKED))


class Fields:
    def __init__(self, router: Router) -> None:
        self._router = router
        self._day_first = router.table.index.day_first
        self._known: defaultdict[Grants, Known] = defaultdict(Known)

    async def survey(self, grants: Grants) -> Survey:
        grants.require_subscribe("*")
        known = self._known[grants]
        async with known.lock:
            await self._refresh(known, grants)
        return known.survey

    def forget(self) -> None:
        """What users may know has changed."""
        self._known.clear()

    async def misspelt(self, query: Query, grants: Grants) -> list[tuple[str, str]]:
        """The query's names and paths that no recent message has, each with a near one that some has."""
        known = self._known[grants]
        if not (known.unseen(query) or known.misplaced(query)):
            return []
        async with known.lock:
            if time.monotonic() > known.good_until:
                try:
                    await self._refresh(known, grants)
                except BrokerError:
                    return []
        guesses = ((name, known.survey.near(name)) for name in known.unseen(query)[:MOST_CHECKED])
        return [(name, near) for name, near in guesses if near] + known.misplaced(query)

    async def _refresh(self, known: Known, grants: Grants) -> None:
        started = time.monotonic()
        try:
            page = await self._sample(known.position)
            if page.last != known.position:
                batches = self._router.visible(page.batches, grants)
                survey = await asyncio.to_thread(self._survey, batches) if batches else Survey()
                known.survey, known.outline, known.position = survey, Outline(survey), page.last
        finally:
            known.good_until = started + REST * (time.monotonic() - started)

    async def _sample(self, after: int) -> Page:
        if self._router.reach.connected:
            answer: asyncio.Future[Page] = asyncio.get_running_loop().create_future()
            self._router.ask(Sample(after), answer.set_result)
            if answer.done() or (await asyncio.wait([answer], timeout=PATIENCE))[0]:
                return answer.result()
        raise BrokerError("no-parent", "the root is out of reach")

    def _survey(self, batches: list[Numbered]) -> Survey:
        survey = Survey(day_first=self._day_first)
        for messages in batches:
            for message in messages.batch:
                survey.add(message)
        return survey
