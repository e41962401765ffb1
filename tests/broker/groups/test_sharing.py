"""Members, turns and attempts, on a made-up clock."""

import gc
import math
import weakref
from unittest.mock import Mock

from seshat.broker.groups.backlog import GroupBacklog
from seshat.broker.groups.progress import GroupProgress
from seshat.broker.groups.sharing import MAX_WAIT_FOR_OTHER_MEMBER, MemberOptions, Sharing
from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope
from support.brokers import readings
from support.simulation import Clock


class Workshop:
    """A sharing with the messages at positions 1 to `count`, which records what each member is sent."""

    def __init__(self, count, size=0, max_held_size=1 << 30):
        self.clock, self.dead, self.sent = Clock(), [], {}
        self.clock.time = lambda: self.clock.now
        backlog = GroupBacklog(GroupProgress(1))
        backlog.add(Envelope("t", Batch.of(readings(range(count), size)), range(1, count + 1)), None)
        self.sharing = Sharing(backlog, self.clock, max_held_size, self._wake, self._give_up)

    def _wake(self):
        self.clock.call_soon(self.sharing.hand_out)

    def _give_up(self, jobs):
        self.dead += [job.position for job in jobs]

    def join(self, **terms):
        sent = []
        member = self.sharing.join(
            MemberOptions(**terms), lambda run: sent.extend((j.position, j.attempt) for j in run)
        )
        self.sent[member] = sent
        self.sharing.set_full(member, False)
        return member

    def ack(self, *positions):
        self.sharing.acknowledge(positions)
        self.sharing.backlog.finish(positions)()

    def news(self, member, after=0):
        """Returns the positions and attempts that a member has been sent since the last call."""
        self.clock.run(after)
        news, self.sent[member][:] = list(self.sent[member]), []
        return news


def test_members_with_room_take_turns():
    shop = Workshop(7)
    small, first, second = shop.join(prefetch=1), shop.join(), shop.join()
    assert [[at for at, _ in shop.news(each)] for each in (small, first, second)] == [
        [1],
        [2, 4, 6],
        [3, 5, 7],
    ]


def test_an_ack_makes_room_for_just_one_more():
    shop = Workshop(9)
    member = shop.join(prefetch=3)
    assert len(shop.news(member)) == 3
    shop.ack(2)
    assert shop.news(member) == [(4, 1)]


def test_a_member_holds_only_so_many_bytes():
    shop = Workshop(9, size=10_000, max_held_size=25_000)
    assert len(shop.news(shop.join())) == 3


def test_a_member_whose_connection_is_full_is_passed_over():
    shop = Workshop(4)
    full, other = shop.join(), shop.join(prefetch=3)
    shop.sharing.set_full(full, True)
    assert (shop.news(full), len(shop.news(other))) == ([], 3)
    shop.sharing.set_full(full, False)
    assert shop.news(full) == [(4, 1)]


def test_a_failed_message_waits_for_a_member_that_has_not_failed_at_it():
    shop = Workshop(3)
    first, second, busy = (shop.join(prefetch=1) for _ in range(3))
    shop.news(first), shop.news(second), shop.news(busy)
    shop.ack(2)
    shop.sharing.fail(first, [1])
    assert (shop.news(first), shop.news(second)) == ([], [(1, 2)])
    shop.sharing.fail(second, [1])
    assert (shop.news(first), shop.news(second)) == ([], [])
    shop.ack(3)
    assert shop.news(busy) == [(1, 3)]
    shop.sharing.fail(busy, [1])
    assert (shop.news(busy), shop.news(first) + shop.news(second)) == ([], [(1, 4)])


def test_it_does_not_wait_for_ever_for_a_member_that_is_stuck():
    shop = Workshop(2)
    member, _ = shop.join(prefetch=1), shop.join(prefetch=1, ack_wait=math.inf)
    shop.news(member)
    shop.sharing.fail(member, [1])
    assert shop.news(member, after=MAX_WAIT_FOR_OTHER_MEMBER + 1) == []
    shop.sharing.hand_out()
    assert shop.news(member) == [(1, 2)]


def test_silence_ends_each_attempt_on_time_and_then_the_message_is_given_up():
    shop = Workshop(1)
    member = shop.join(ack_wait=10, attempts=3)
    assert shop.news(member, after=9.9) == [(1, 1)]
    assert shop.news(member, after=0.2) == [(1, 2)]
    assert (shop.news(member, after=10), shop.dead) == ([(1, 3)], [])
    assert (shop.news(member, after=100), shop.dead) == ([], [1])


def test_a_silent_member_gets_one_message_at_a_time_until_it_answers_or_is_alone():
    shop = Workshop(20)
    frozen, other = shop.join(prefetch=3, ack_wait=10), shop.join(prefetch=3, ack_wait=math.inf)
    assert len(shop.news(frozen)) == 3
    assert len(shop.news(frozen, after=11)) == 1
    shop.sharing.set_unresponsive(frozen, False)
    assert len(shop.news(frozen)) == 2
    assert len(shop.news(frozen, after=11)) == 1
    shop.sharing.leave(other, [])
    assert len(shop.news(frozen)) == 2


def test_a_late_ack_frees_the_member_that_has_the_message_now():
    shop = Workshop(3)
    slow = shop.join(prefetch=1, ack_wait=1)
    shop.news(slow)
    other = shop.join(prefetch=1, ack_wait=100)
    shop.news(other)
    shop.sharing.set_full(slow, True)
    shop.clock.run(2)
    shop.ack(2)
    assert shop.news(other) == [(1, 2)]
    shop.ack(1)
    assert shop.news(other) == [(3, 1)]


def test_a_late_ack_cancels_the_next_attempt():
    shop = Workshop(1)
    member = shop.join()
    shop.news(member)
    shop.sharing.leave(member, [1])
    shop.ack(1)
    assert shop.news(shop.join()) == []


def test_what_a_member_gives_back_is_no_nearer_to_being_given_up():
    shop = Workshop(2)
    for attempt in range(1, 9):
        member = shop.join(attempts=1)
        assert shop.news(member) == [(1, attempt), (2, attempt)]
        shop.sharing.leave(member, [2] if attempt == 8 else [])
    assert (shop.news(shop.join()), shop.dead) == ([(1, 9)], [2])


def test_the_timer_of_a_member_that_has_left_does_not_keep_its_connection():
    shop, connection = Workshop(1), Mock()
    member = shop.sharing.join(MemberOptions(ack_wait=86_400), connection)
    shop.sharing.set_full(member, False)
    shop.clock.run(0)
    connection.assert_called_once()
    shop.sharing.leave(member, ())
    kept = weakref.ref(connection)
    del member, connection
    gc.collect()
    assert kept() is None
