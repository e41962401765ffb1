"""One group, which connects its reader, its backlog and its members, and has its progress stored."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from seshat.overlay.dead import original_topic
from seshat.overlay.envelope import Envelope
from seshat.overlay.interest import Interest
from seshat.overlay.stream import BatchReceipt, Locate, Page

from ..access.grants import UNLIMITED, Grants
from ..common.errors import BrokerError
from ..common.logger import Throttle
from ..routing.router import Router
from .backlog import GroupBacklog
from .dead import as_dead
from .job import Job, indices_of, runs_of
from .progress import GroupProgress
from .reader import GroupReader
from .sharing import Member, MemberOptions, Sharing
from .store import Committed, GroupQuery, GroupRecord, GroupStore


class MemberClient(Protocol):
    """The connection of one member."""

    def send(self, envelope: Envelope, indices: array[int], attempt: int) -> None: ...

    def gap(self, first: int, last: int) -> None: ...

    def removed(self) -> None:
        """Reports that the group is gone."""


@dataclass(slots=True)
class GroupTotals:
    """What has happened in all of a broker's groups since it started."""

    acknowledged: int = 0
    retried: int = 0
    dead: int = 0
    gaps: int = 0


class GroupServices(NamedTuple):
    """What a broker's groups share."""

    router: Router
    store: GroupStore
    totals: GroupTotals
    throttle: Throttle
    max_held_size: int  # the bytes that one member may hold


class WorkGroup:
    """A group of subscribers that share one subscription.

    `interest` is None if the stored query can no longer be parsed. The group then waits for a new query.
    """

    def __init__(
        self,
        services: GroupServices,
        grants: Grants,
        name: str,
        record: GroupRecord,
        interest: Interest | None,
    ) -> None:
        self.grants = grants
        self.name = name
        self.query, self.state = record
        self.interest = interest
        self.clients: dict[Member, MemberClient] = {}
        self._router, self._store, self._totals, self._throttle, max_held_size = services
        self._sharing = Sharing(
            GroupBacklog(self.state.progress),
            self._router.scheduler,
            max_held_size,
            self._wake,
            self._give_up,
        )
        self._reader: GroupReader | None = None
        self._visible = grants.subscribe, grants.restrict
        self._work_scheduled = self._closed = False
        self._stored_frontier = self.state.progress.frontier
        self._open_reader()

    @property
    def unacknowledged(self) -> int:
        return sum(len(member.held) for member in self.clients)

    @property
    def waiting(self) -> int:
        """How many matches are neither done nor with a member."""
        beyond = self._reader.beyond_frontier if self._reader else 0
        return beyond + self._backlog.unfinished - self.unacknowledged

    # Members

    def join(self, terms: MemberOptions, client: MemberClient) -> Member:
        """Adds a member. It is sent nothing until `welcome` and `set_full` have been called."""
        member = self._sharing.join(terms, partial(self._send, client))
        self.clients[member] = client
        return member

    def welcome(self, member: Member) -> None:
        """Tells a new member of the last gap, unless a member has acknowledged a message since."""
        if self.state.gap_unread and self.state.last_gap:
            self.clients[member].gap(*self.state.last_gap)

    def leave(self, member: Member, failed: Iterable[int] = ()) -> None:
        """Removes a member. Its attempts at the positions in `failed` count towards giving those up."""
        if self._reader and self._reader.started:
            self._reader.skip_unmatched()
            self.state.last_member_frontier = self._backlog.frontier
        del self.clients[member]
        self._sharing.leave(member, failed)
        self.note_change()

    def set_full(self, member: Member, full: bool) -> None:
        self._sharing.set_full(member, full)

    def acknowledge(
        self, member: Member | None, positions: Sequence[int], then: Committed | None = None
    ) -> None:
        """Marks messages as done, and calls back once that is stored. BrokerError changes nothing."""
        self._require_handed_out(positions)
        if member:
            self._sharing.set_unresponsive(member, False)
        self._sharing.acknowledge(positions)
        self.state.gap_unread = False
        self._finish(positions)
        self._totals.acknowledged += len(positions)
        self._store.commit(then)

    def reject(self, member: Member | None, positions: Sequence[int], *, final: bool = False) -> None:
        """Fails a member's attempts. One that has ended already, as by a timeout, does not count again."""
        self._require_handed_out(positions)
        if member:
            self._sharing.set_unresponsive(member, False)
            self._sharing.fail(member, positions, final=final)
            self.note_change()

    # Management

    def change_query(self, query: GroupQuery, interest: Interest) -> None:
        """Replaces the query. The new one starts where the last member left."""
        self.query, self.interest = query, interest
        progress = self._backlog.progress()
        self._start_over(replace(progress, frontier=min(progress.frontier, self.state.last_member_frontier)))

    def apply_grants(self) -> None:
        """Reads the messages in memory again, if the user's right to see them may have changed."""
        if (visible := (self.grants.subscribe, self.grants.restrict)) != self._visible:
            self._visible = visible
            self._start_over(self._backlog.progress())

    def tick(self) -> None:
        self._work()
        if self._backlog.frontier != self._stored_frontier:  # or the log would evict a quiet group's place
            self.note_change()

    def note_change(self) -> None:
        if not self._closed:
            self._store.note((self.grants.user, self.name), self._record)

    def remove(self) -> None:
        self._closed = True
        self._close_reader()
        self._sharing.start_over(GroupBacklog(GroupProgress()))
        for client in list(self.clients.values()):
            client.removed()

    # Reading

    @property
    def _backlog(self) -> GroupBacklog:
        return self._sharing.backlog

    def _open_reader(self) -> None:
        if self.interest:
            reader = self._reader = GroupReader(
                self._router, self.name, self.grants, self.interest, self._wake, self._on_gap
            )
            self._router.requests.request(Locate(self.state.start_time), partial(self._begin, reader), reader)

    def _close_reader(self) -> None:
        if self._reader:
            self._router.requests.cancel(self._reader)
            self._reader.close()
            self._reader = None

    def _start_over(self, progress: GroupProgress) -> None:
        self._close_reader()
        self._sharing.start_over(GroupBacklog(progress))
        self._open_reader()
        self.note_change()

    def _begin(self, reader: GroupReader, answer: Page) -> None:
        """Starts to read. `answer` begins at the position of the start time, or else after the log's head."""
        state, log = self.state, self._router.root_status.log
        if reader is not self._reader or not log:
            return
        if not state.log:
            state.log, start = log.id, answer.first if state.start_position is None else state.start_position
            state.last_member_frontier, state.start_position, state.start_time = start, None, None
            self._sharing.start_over(GroupBacklog(GroupProgress(start)))
            self.note_change()
        furthest = answer.first if state.log == log.id else log.start
        if state.log != log.id or self._backlog.frontier > furthest:
            self._change_log(log.id, furthest)
        reader.start(self._backlog)

    def _on_gap(self, first: int, last: int) -> None:
        log = self._router.root_status.log
        assert log and self._reader
        if log.id != self.state.log and last < self._backlog.frontier:
            self._change_log(log.id, last + 1)
            self._reader.start(self._backlog)
        elif self._backlog.lose(first, last):
            self.state.log = log.id
            self._report_gap(first, last)
            self._reader.count_again()
        self._wake()

    def _change_log(self, log: str, start: int) -> None:
        """Drops all positions, as they mean nothing in the log that the root has now."""
        former = self._backlog.next_read
        self.state.log, self.state.last_member_frontier = log, start
        self._sharing.start_over(GroupBacklog(GroupProgress(start)))
        self._report_gap(former, max(former, start - 1))

    def _report_gap(self, first: int, last: int) -> None:
        self.state.gaps += 1
        self._totals.gaps += 1
        self.state.last_gap, self.state.gap_unread = (first, last), True
        self._throttle.warning("a group has missed messages", group=self.name, first=first, last=last)
        self.note_change()
        for client in list(self.clients.values()):
            client.gap(first, last)

    # Working

    def _wake(self) -> None:
        """Schedules `_work` for the next iteration of the event loop, so that one run serves many answers."""
        if not self._work_scheduled:
            self._work_scheduled = True
            self._router.scheduler.call_soon(self._work)

    def _work(self) -> None:
        self._work_scheduled = False
        if self._reader and self._reader.started:
            self._sharing.hand_out()
            self._reader.steer(has_members=bool(self.clients))

    def _send(self, client: MemberClient, run: list[Job]) -> None:
        self._router.counters.messages_out += len(run)
        self._totals.retried += len(run) * (run[0].attempt > 1)
        client.send(run[0].source, indices_of(run), run[0].attempt)

    def _require_handed_out(self, positions: Iterable[int]) -> None:
        for position in filterfalse(self._backlog.was_handed_out, positions):
            raise BrokerError("not-found", f"the group {self.name} has had no message at position {position}")

    def _finish(self, positions: Iterable[int]) -> None:
        release = self._backlog.finish(positions)

        def stored() -> None:
            release()
            self._wake()

        self.note_change()
        self._store.when_stored(stored)

    def _give_up(self, jobs: list[Job]) -> None:
        """Publishes jobs as dead messages. They are done once the root has them."""
        for run in runs_of(filter(self._backlog.has, jobs)):
            if original_topic(run[0].source):  # a dead message is never given up a second time
                self._sharing.retry(run)
            else:
                dead = as_dead(run[0].source.take(indices_of(run)), self.name)
                self._router.publish(dead, UNLIMITED, partial(self._given_up, run))

    def _given_up(self, jobs: list[Job], receipt: BatchReceipt) -> None:
        if receipt.refused or receipt.failure:
            reason = receipt.failure or receipt.reason or "a broker above has refused it"
            self._throttle.warning(
                "a dead message was not published, and is kept", group=self.name, reason=reason
            )
            self._sharing.retry(jobs)
        else:
            self.state.dead += len(jobs)
            self._totals.dead += len(jobs)
            self._finish([job.position for job in jobs])
            self._store.commit()

    def _record(self) -> GroupRecord:
        self._stored_frontier = self._backlog.frontier
        if self.clients:
            self.state.last_member_frontier = self._stored_frontier
        return self.query, replace(self.state, progress=self._backlog.progress())
