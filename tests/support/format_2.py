"""Wrote tests/broker/storage/format-2/, and says what is in it. That directory is never written again.

To write such a directory with today's code, in tests/:    python -m support.format_2 FOLDER
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from .access import child_as, signed_in, users
from .brokers import TIMEOUT, brokers, readings, wait_for
from .groups import ack, nack
from .groups import listed as groups
from .saved import listed, save
from .state import TRACKS, track

# Nothing may expire, on whatever date the directory is opened.
CONFIG = f"""
data_dir = "state"
retain_for = "50000w"

{users(ann={"publish": ["*"], "subscribe": ["*"], "link": True, "admin": True})}

[[sources]]
name = "ticker"
url = "file:ticker.xml"
topic = "quotes"

[topics.alerts]
unique = ["id"]
unique_for = "50000w"

{TRACKS}

[destinations.lines]
url = "file:out/matches.jsonl"

[destinations.plain]
url = "file:out/matches.xml"
"""

QUOTES = [f"<quote><price>{price}</price></quote>".encode() for price in (101, 99, 102)]
XML_ALERT = "<alert><id>7</id><area>Zürich</area></alert>".encode()
JSON_ALERT = '{"id": 8, "area": "Genève"}'.encode()
HEADERS = {"region": "EU"}
# Each is stored compressed, and together they are enough for the log to write a checkpoint.
BULK = [b"<bulk>%b</bulk>" % (bytes([letter]) * (6 << 20)) for letter in b"abc"]
JOBS = readings(range(4))
TRACKS_BEFORE_CHECKPOINT = [track("a", 1, stale="2999-01-01T00:00:00Z"), track("b", 1), track("c", 1)]
TRACKS_AFTER_CHECKPOINT = [track("b", 2), track("c", 1, op="drop"), b'{"id": "d", "v": 1}']


def publish(peer, topic, messages, headers=None):
    peer.ok(f"TOPIC {topic}")
    for message in messages:
        peer.send(b"PUB %d %b\n%b" % (len(message), json.dumps(headers or {}).encode(), message))
    return peer.sync()


def fill(serve, folder):
    (ticker := folder / "ticker.xml").touch()
    root = serve(config=CONFIG)  # the folder out/ is missing, so every notification stays in the outbox
    ann, at_child = signed_in(root, "ann"), signed_in(child_as(serve, root, "ann").connected(), None)

    save(ann, "dear", "price > 100", to="plain")
    save(ann, "european", "region = 'EU'", sql=True, topic="alerts", to="lines", destinations=["plain"])
    save(ann, "slow", "v = 1", topic="t", entering=True, gone=True)
    audit = signed_in(root, "ann", "--durable --name audit price > 100")
    signed_in(root, "ann", "--durable --name leaving --gone --topic t v = 1")
    worker = signed_in(root, "ann", "--group g --topic jobs --attempts 2 *")
    signed_in(root, "ann", "--group numbers --topic jobs --select n --sql n > 1").ok("UNSUBSCRIBE *")

    ticker.write_bytes(b"\n".join([*QUOTES, b""]))
    audit.ok(f"ACK audit {audit.receive(2)[0].position}")
    publish(at_child, "alerts", [XML_ALERT])
    publish(ann, "t", TRACKS_BEFORE_CHECKPOINT)
    for message in BULK:
        publish(ann, "bulk", [message])
    publish(at_child, "alerts", [JSON_ALERT], HEADERS)
    publish(ann, "t", TRACKS_AFTER_CHECKPOINT)

    # The first job is held, the second is done, the third is given up, and the fourth fails once.
    publish(ann, "jobs", JOBS)
    _, done, dying, failing = worker.receive(4)
    nack(worker, [dying, failing])
    worker.receive(2)
    nack(worker, [dying])
    wait_for(lambda: groups(ann)["g"]["dead"] == 1)
    ack(worker, [done])

    wait_for(lambda: [listed(ann)[name]["matched"] for name in ("dear", "european", "slow")] == [2, 1, 6])
    root.process.terminate()
    assert root.process.wait(TIMEOUT) == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, brokers(Path(name)) as serve:
        fill(serve, Path(name))
        shutil.copytree(Path(name, "state"), sys.argv[1], ignore=shutil.ignore_patterns("lock"))
