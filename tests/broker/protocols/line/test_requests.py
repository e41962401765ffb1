import time

import pytest

from seshat.broker.protocols.line.commands import COMMANDS
from seshat.broker.protocols.line.requests import parse_subscribe, split_command
from seshat.broker.routing.subscriber import Since
from seshat.broker.session.requests import parse_since


def is_user(name):
    return name == "is"


@pytest.mark.parametrize(
    "line",
    [
        "topic = rail",
        "list>1",
        "list IN (1, 2)",
        "mode not in(a)",
        "stats [load > 1]",
        "sync is not null",
        "help % me",
        "ping between 1 and 2",
        "topic LIKE'a%'",
        "stats INTERSECTS '47,-62 5km'",
        "list not intersects ('1,2', '3,4')",
        "quit ! 0",
        "pings = 3",
        "ack is null",
        "ack matches 'a'",
        "auth like a%",
        "subscribe like 'a%'",
        "subscribe not in (1)",
        "subscribe is not null",
        "subscribe between 1 and 2",
    ],
)
def test_a_commands_word_before_a_comparison_is_a_field(line):
    assert split_command(line, COMMANDS, is_user) == ("SUBSCRIBE", line)


@pytest.mark.parametrize(
    ("line", "parts"),
    [
        ("topic\trail", ("TOPIC", "rail")),
        ("Topic in", ("TOPIC", "in")),
        ("unsubscribe like", ("UNSUBSCRIBE", "like")),
        ("ACK matches 17", ("ACK", "matches 17")),
        ("AUTH within x-Y_1", ("AUTH", "within x-Y_1")),
        ("AUTH like abc+def/==", ("AUTH", "like abc+def/==")),
        ("AUTH is null", ("AUTH", "is null")),
        ("subscribe NOT a = 1", ("SUBSCRIBE", "NOT a = 1")),
        ("SUBSCRIBE topic = rail", ("SUBSCRIBE", "topic = rail")),
    ],
)
def test_commands_are_known_in_any_case(line, parts):
    assert split_command(line, COMMANDS, is_user) == parts


@pytest.mark.parametrize(
    "query", ["matches > 0", "like = 1", "between = 1", "includes IN (1)", "NOT like = 1", "within is null"]
)
def test_subscribe_takes_a_field_that_is_spelt_like_an_operator(query):
    assert split_command(f"SUBSCRIBE {query}", COMMANDS, is_user) == ("SUBSCRIBE", query)


def test_options_end_where_the_query_begins():
    request = parse_subscribe("--sql --topic=a.* --name 'n'  x = '--name y'")
    assert (request.sql, request.topics, request.name, request.query) == (True, "a.*", "n", "x = '--name y'")


@pytest.mark.parametrize(
    ("text", "since"),
    [
        ("Earliest", Since()),
        ("1700000000000000", Since(position=1_700_000_000_000_000)),
        ("1970-01-02", Since(time=86_400)),
        ("1970-01-01T00:01:00", Since(time=60)),
        ("1970-01-01t00:01z", Since(time=60)),
        ("1970-01-01T02:00:00+01:00", Since(time=3600)),
    ],
)
def test_a_replay_begins_at_a_position_or_a_time(text, since):
    assert parse_since(text, "from") == since


def test_an_age_counts_back_from_now():
    before = time.time()
    assert before - 600 <= parse_since("10m", "from").time <= time.time() - 600
