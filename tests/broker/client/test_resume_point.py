from datetime import UTC, datetime, timedelta

import pytest

from seshat.broker import Message
from seshat.broker.client.resume_point import ResumePoint


def at(*positions):
    return [Message(position, "t", b"<a/>") for position in positions]


def begun(start=None, log="a", position=100, **options):
    point = ResumePoint(start, 0, **options)
    point.resume(log, position, 0)
    point.begin()
    return point


def test_a_live_subscription_asks_for_no_replay():
    assert ResumePoint(None, 0).resume("a", 100, 0) == (None, None)


def test_it_resumes_after_the_latest_that_it_knows():
    point = begun()
    assert point.resume("a", 500, 1) == ("101", None)
    point.receive(at(103, 107))
    assert point.resume("a", 500, 2) == ("108", None)
    point.reach(300)
    assert point.resume("a", 500, 3) == ("301", None)


@pytest.mark.parametrize(
    ("start", "asked"),
    [
        (42, "42"),
        ("42", "42"),
        ("earliest", "earliest"),
        ("2026-01-31 09:00", "2026-01-31T09:00"),
        ("10m", "607.000s"),
        (timedelta(hours=1), "3607.000s"),
    ],
)
def test_a_replay_cut_off_before_its_first_message_starts_at_the_same_moment(start, asked):
    assert begun(start).resume("a", 500, 7) == (asked, None)


def test_a_time_is_sent_with_its_zone():
    moment = datetime(2026, 1, 31, 9, tzinfo=UTC)
    for start in (moment, moment.astimezone().replace(tzinfo=None)):
        assert datetime.fromisoformat(ResumePoint(start, 0).resume("a", 1, 0)[0]) == moment


def test_another_log_is_a_gap_and_is_entered_by_time():
    point = begun()
    point.receive(at(107))
    point.hear(5)
    start, gap = point.resume("b", 50, 8)
    assert (start, gap.first, gap.last) == ("3.000s", 108, None)
    assert point.resume("b", 60, 9) == ("4.000s", None)
    assert point.receive(at(51)) == at(51)


def test_without_any_position_the_outage_is_a_gap():
    start, gap = begun(log=None, position=0).resume("a", 500, 2)
    assert (start, gap.first) == ("2.000s", None)


def test_a_durable_subscription_asks_again_for_the_unacknowledged_and_drops_it():
    point = begun(durable=True)
    assert point.resume("a", 500, 1) == (None, None)
    point.receive(at(3, 5, 7))
    assert point.resume("a", 500, 2) == ("3", None)
    point.acknowledge(5)
    assert point.resume("a", 500, 2) == ("6", None)
    assert point.receive(at(7)) == []
    assert point.receive(at(9)) == at(9)
    point.acknowledge(9)
    assert point.resume("a", 500, 3) == ("10", None)


def test_a_message_of_an_earlier_log_acknowledges_nothing():
    point = begun(durable=True)
    point.receive(at(900))
    point.resume("b", 50, 1)
    point.receive(at(51))
    point.acknowledge(900)
    assert point.acknowledged == 0
