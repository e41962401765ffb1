"""Shares a group's jobs among its members, and tries again or gives up when they fail. It does no I/O."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile

from ..common.scheduler import Scheduler
from .backlog import GroupBacklog
from .job import Job, runs_of

MAX_PREFETCH = 65_535
MAX_RETRY_SIZE = 32 << 20  # with more bytes waiting for another attempt, no new message is taken
MAX_TRIED = 8  # how many of the members that failed at a message are avoided
MAX_WAIT_FOR_OTHER_MEMBER = 30.0  # how long a message waits for a member that has not failed at it

Send = Callable[[list[Job]], None]  # is called with one run of jobs, as `runs_of` yields them


@dataclass(frozen=True, slots=True)
class MemberOptions:
    """The options of one member. The members of a group need not agree on them."""

    prefetch: int = 100
    ack_wait: float = 30.0  # may be infinite
    attempts: int = 5
    failed_on_disconnect: int = MAX_PREFETCH  # so many of its oldest jobs fail if the connection breaks


class Member:
    """One subscriber in a group. `held` has the jobs that it has not answered, in the order of sending."""

    __slots__ = ("awaits_turn", "full", "held", "number", "send", "size", "terms", "timing", "unresponsive")

    def __init__(self, number: int, terms: MemberOptions, send: Send) -> None:
        self.number = number
        self.terms = terms
        self.send = send
        self.held: dict[int, Job] = {}
        self.size = 0
        self.full = True  # its connection takes no more for now, or has yet to be told that it has joined
        self.awaits_turn = False  # it is among those that wait for their turn
        self.unresponsive = False  # a job has timed out at it, and it has not answered since
        self.timing = False  # a timer runs for its oldest job


class Sharing:
    """Hands out the jobs of a backlog to the members, in turns.

    `wake` must schedule a call of `hand_out`. `give_up` is called with the jobs that have had their last
    attempt.
    """

    def __init__(
        self,
        backlog: GroupBacklog,
        scheduler: Scheduler,
        max_held_size: int,
        wake: Callable[[], None],
        give_up: Callable[[list[Job]], None],
    ) -> None:
        self.backlog = backlog
        self.members: dict[int, Member] = {}
        self._scheduler = scheduler
        self._max_held_size = max_held_size
        self._wake = wake
        self._give_up = give_up
        self._numbers = count(1)
        self._turns: deque[Member] = deque()  # the members with room, in the order of their turns
        self._retries: dict[tuple[int, ...], deque[Job]] = {}  # by the members that they have failed at
        self._retry_size = 0
        self._responsive = 0  # how many members are not unresponsive

    def join(self, terms: MemberOptions, send: Send) -> Member:
        """Adds a member, which is full until it is told otherwise."""
        member = Member(next(self._numbers), terms, send)
        self.members[member.number] = member
        self._count_responsive(+1)
        return member

    def leave(self, member: Member, failed: Iterable[int]) -> None:
        """Removes a member. Its jobs go to others, and only those in `failed` count as failed attempts."""
        self.set_full(member, True)
        del self.members[member.number]
        self._count_responsive(0 if member.unresponsive else -1)
        self.fail(member, failed)
        for job in self._take_back(member, list(member.held)):
            self._retry(job)

    def set_full(self, member: Member, full: bool) -> None:
        member.full = full
        self._update_turn(member)

    def set_unresponsive(self, member: Member, unresponsive: bool) -> None:
        """Marks a member that may be frozen or cut off. It gets one job at a time while another responds."""
        if unresponsive != member.unresponsive and member.number in self.members:
            member.unresponsive = unresponsive
            self._count_responsive(-1 if unresponsive else +1)
            self._update_turn(member)

    def start_over(self, backlog: GroupBacklog) -> None:
        """Forgets every job, and goes on with another backlog."""
        self.backlog, self._retries, self._retry_size = backlog, {}, 0
        for member in self.members.values():
            self._take_back(member, list(member.held))

    # Handing out

    def hand_out(self) -> None:
        """Gives jobs to the members with room, one each in turn, until the room or the jobs run out."""
        given: defaultdict[Member, list[Job]] = defaultdict(list)
        turns, take, now = self._turns, self.backlog.take, self._scheduler.time()
        for tried, jobs in list(self._retries.items()):
            self._hand_out_again(tried, jobs, given, now)
        while turns and self._retry_size < MAX_RETRY_SIZE and (job := take()):
            member = turns.popleft()
            self._assign(job, member, now)
            given[member].append(job)
        for member, assigned in given.items():
            self._watch(member)
            for run in runs_of(assigned):
                member.send(run)

    def _hand_out_again(
        self, tried: tuple[int, ...], jobs: deque[Job], given: dict[Member, list[Job]], now: float
    ) -> None:
        """Hands out jobs for another attempt, if possible to members that have not failed at them."""
        avoided = [number for number in tried if number in self.members]
        if len(avoided) == len(self.members):
            # All members have failed at these jobs. If there is a choice, avoid only the last of them.
            avoided = avoided[-1:] if len(avoided) > 1 else []
        while jobs:
            job = jobs[0]
            if self.backlog.has(job):  # or else a late ACK has come
                others = (each for each in self._turns if each.number not in avoided or now > job.deadline)
                if not (member := next(others, None)):
                    return
                self._turns.remove(member)
                self._assign(job, member, now)
                given[member].append(job)
            self._retry_size -= jobs.popleft().size
        del self._retries[tried]

    def _assign(self, job: Job, member: Member, now: float) -> None:
        """Gives a job to the member whose turn it is. With room left, the member queues for another turn."""
        job.attempt += 1
        job.holder, job.deadline = member.number, now + member.terms.ack_wait
        member.held[job.position] = job
        member.size += job.size
        if self._has_room(member):
            self._turns.append(member)
        else:
            member.awaits_turn = False

    def _has_room(self, member: Member) -> bool:
        most = 1 if member.unresponsive and self._responsive else member.terms.prefetch
        return len(member.held) < most and member.size < self._max_held_size and not member.full

    def _update_turn(self, member: Member) -> None:
        """Adds a member to the queue of turns, or takes it out, if its room has changed."""
        if self._has_room(member) != member.awaits_turn:
            member.awaits_turn = not member.awaits_turn
            (self._turns.append if member.awaits_turn else self._turns.remove)(member)
        self._wake()

    def _count_responsive(self, change: int) -> None:
        before, self._responsive = self._responsive, self._responsive + change
        if not (before and self._responsive):
            for member in self.members.values():
                self._update_turn(member)

    # Answers

    def acknowledge(self, positions: Iterable[int]) -> None:
        """Takes the jobs from whichever members hold them. After a late ACK, that may be another."""
        by_holder: defaultdict[int, list[int]] = defaultdict(list)
        for job in filter(None, map(self.backlog.jobs.get, positions)):
            by_holder[job.holder].append(job.position)
        for number, held in by_holder.items():
            if number:
                self._take_back(self.members[number], held)

    def fail(self, member: Member, positions: Iterable[int], *, final: bool = False) -> None:
        """Ends the attempts that a member is making at these positions. With `final`, none follows."""
        exhausted = []
        for job in self._take_back(member, positions):
            job.failures += 1
            job.tried = (*(each for each in job.tried if each != member.number), member.number)[-MAX_TRIED:]
            if final or job.failures >= member.terms.attempts:
                exhausted.append(job)
            else:
                self._retry(job)
        if exhausted:  # later, as this may be in the midst of routing
            self._scheduler.call_soon(partial(self._give_up, exhausted))

    def retry(self, jobs: Iterable[Job]) -> None:
        """Takes back jobs that could not be given up."""
        for job in filter(self.backlog.has, jobs):
            self._retry(job)
        self._wake()

    def _retry(self, job: Job) -> None:
        job.deadline = self._scheduler.time() + MAX_WAIT_FOR_OTHER_MEMBER
        self._retries.setdefault(job.tried, deque()).append(job)
        self._retry_size += job.size

    def _take_back(self, member: Member, positions: Iterable[int]) -> list[Job]:
        jobs = []
        for position in positions:
            if job := member.held.pop(position, None):
                job.holder = 0
                member.size -= job.size
                jobs.append(job)
        self._update_turn(member)
        return jobs

    def _watch(self, member: Member) -> None:
        """Sets a timer for the member's oldest job, whose deadline is the first."""
        if member.held and not member.timing and member.terms.ack_wait < math.inf:
            member.timing = True
            delay = next(iter(member.held.values())).deadline - self._scheduler.time()
            # The timer has only the number, so that it does not keep a closed connection in memory.
            self._scheduler.call_later(max(delay, 0.001), partial(self._expire, member.number))

    def _expire(self, number: int) -> None:
        if not (member := self.members.get(number)):
            return
        member.timing, now = False, self._scheduler.time()
        if overdue := [
            job.position for job in takewhile(lambda job: job.deadline <= now, member.held.values())
        ]:
            self.set_unresponsive(member, True)
            self.fail(member, overdue)
        self._watch(member)
