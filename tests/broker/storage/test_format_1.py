"""format-1/ is a data directory as the first release wrote it. It is never made again.

That broker had CONFIG. Ann saved `dear` and made the durable name `audit`, both for `price > 100`. Then it
read QUOTES from its file, and ALERT came from a child. Ann acknowledged the first match, and the
destination could take none.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support.brokers import wait_for
from support.programs import cli
from support.saved import call, found, listed

FIXTURE = Path(__file__).with_name("format-1")
QUOTES = [f"<quote><price>{price}</price></quote>".encode() for price in (101, 99, 102)]
ALERT = "<alert><id>7</id><area>Zürich</area></alert>".encode()
TOKEN = {"ANN_TOKEN": "secret"}

# Nothing may expire, on whatever date this runs.
CONFIG = """
data_dir = "state"
retain_for = "50000w"

[users.ann]
token_env = "ANN_TOKEN"
publish = ["*"]
subscribe = ["*"]
link = true

[[sources]]
name = "ticker"
url = "file:ticker.xml"
topic = "quotes"

[topics.alerts]
unique = ["/alert/id"]
unique_for = "50000w"

[destinations.out]
url = "file:out/matches.xml"
"""


def signed_in(broker):
    peer = broker.subscriber()
    peer.ok("AUTH ann secret")
    return peer


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "state")


def test_every_table_of_every_file_has_something(state):
    files = sorted(state.iterdir())
    assert [file.name for file in files] == ["durable.sqlite", "log.sqlite", "saved.sqlite", "sources.sqlite"]
    for file in files:
        with closing(sqlite3.connect(file)) as sql:
            assert sql.execute("PRAGMA user_version").fetchone() == (1,)
            tables = sql.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            assert tables
            assert all(sql.execute(f"SELECT 1 FROM {table}").fetchone() for (table,) in tables), file


def test_a_broker_goes_on_where_the_first_release_stopped(serve, state, tmp_path):
    later = b"<quote><price>103</price></quote>"
    dear = [QUOTES[0], QUOTES[2], later]
    (tmp_path / "ticker.xml").write_bytes(b"\n".join([*QUOTES, later, b""]))
    (tmp_path / "out").mkdir()
    broker = serve(config=CONFIG, env=TOKEN)

    replay = signed_in(broker)
    replay.ok("SUBSCRIBE --from earliest *")
    messages = replay.receive(5)
    assert [message.body for message in messages] == [*QUOTES, ALERT, later]
    assert [message.topic for message in messages] == ["quotes"] * 3 + ["alerts", "quotes"]

    ann = signed_in(broker)
    assert [name["name"] for name in call(ann, "durable.list")["items"]] == ["audit"]
    ann.ok("SUBSCRIBE --durable --name audit price > 100")
    assert ann.bodies(2) == dear[1:]

    ann.ok("TOPIC alerts")
    ann.send(ALERT)
    assert ann.sync()["duplicates"] == 1

    wait_for(lambda: listed(ann)["dear"]["delivered"] == 3)
    assert found(ann, "dear") == dear
    assert (tmp_path / "out/matches.xml").read_bytes().splitlines() == dear
    assert (listed(ann)["dear"]["gaps"], replay.notices, ann.notices) == (0, [], [])


def test_saved_queries_of_the_first_release_are_salvaged_whole(serve, state, tmp_path):
    salvaged = tmp_path / "salvaged"
    assert b"saved.sqlite: copied whole" in cli("check", state, "--salvage", salvaged).stdout
    shutil.rmtree(state)
    salvaged.rename(state)
    ann = signed_in(serve(config=CONFIG, env=TOKEN))
    assert (found(ann, "dear"), listed(ann)["dear"]["destinations"]) == ([QUOTES[0], QUOTES[2]], ["out"])
