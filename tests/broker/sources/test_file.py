import gzip
import os
import shutil

import pytest

from seshat.broker.sources.rotation import FollowedFile, find
from support.brokers import Relay, readings, wait_for
from support.sources import everything, source, state_of


def append(file, data):
    with file.open("ab") as out:
        out.write(data)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs/app.log"


def test_a_file_is_awaited_and_followed_across_rotation_and_truncation(serve, log):
    broker = serve(config=source("file:logs/app.log", interval="10ms"))
    subscriber = broker.subscriber("*")
    assert "No such file" in state_of(broker, state="down")["reason"]
    log.write_bytes(b"<a>1</a>\n<a>")
    assert subscriber.bodies(1) == [b"<a>1</a>"]
    old = log.rename(f"{log}.1")
    log.touch()
    append(old, b"2</a>\n")
    append(log, b"<a>3</a>\n")
    assert subscriber.bodies(2) == [b"<a>2</a>", b"<a>3</a>"]
    log.write_bytes(b"<a>4</a>\n<a>5</a>\n")
    assert subscriber.bodies(2) == [b"<a>4</a>", b"<a>5</a>"]
    state_of(broker, state="up", accepted=5, rejected=0)


@pytest.mark.parametrize(
    ("name", "options", "before", "after", "expected"),
    [
        ("a.xml", {"split": "m"}, b'<s xmlns="urn:x"><m>1</m><m>', b"2</m>", b'<m xmlns="urn:x">2</m>'),
        ("a.csv", {}, b"city,n\nOslo,1\nRo", b"me,2\n", b"<record><city>Rome</city><n>2</n></record>"),
        ("a.gz", {}, gzip.compress(b"<m>1</m>"), gzip.compress(b"<m>2</m>"), b"<m>2</m>"),
    ],
    ids=["wrapper", "table", "gzip"],
)
def test_a_restart_resumes_in_the_middle_of_anything(serve, tmp_path, name, options, before, after, expected):
    root, file = serve(), tmp_path / name
    subscriber = root.subscriber("*")
    file.write_bytes(before)
    flags = "--parent", root.address, "--data-dir", tmp_path / "state"
    child = serve(*flags, config=source(f"file://{file}", **options))
    subscriber.receive(1)
    child.process.terminate()
    assert child.process.wait() == 0
    append(file, after)
    child.start()
    assert subscriber.bodies(1) == [expected]


def test_a_kill_loses_nothing_that_the_root_did_not_have_even_if_the_file_is_rotated(serve, tmp_path, log):
    root, messages = serve(), readings(range(4))
    subscriber = root.subscriber("*")
    log.write_bytes(messages[0])
    with Relay(root.port) as relay:
        flags = "--parent", relay.address, "--data-dir", tmp_path / "state"
        child = serve(*flags, config=source(f"file:{log}", interval="10ms"))
        subscriber.receive(1)
        state_of(child, accepted=1)
        relay.cut()
        child.connected(False)
        append(log, messages[1])
        state_of(child, state="paused")
        child.kill()
        os.utime(log.rename(f"{log}.2"), (1, 1))
        log.with_name("app.log.1").write_bytes(messages[2])
        log.write_bytes(messages[3])
        relay.mend()
        child.start()
        subscriber.until(lambda: messages[3] in [message.body for message in subscriber.messages])
    assert [message.body for message in subscriber.messages] in (messages[1:], messages)


def test_a_file_that_cannot_be_decoded_is_reported_once_and_its_successor_is_read(serve, log):
    log.write_bytes(b"PK\x03\x04 and so on")
    broker = serve(config=source(f"file:{log}", interval="10ms", idle_timeout="50ms"))
    assert "zip archive" in state_of(broker, state="down")["reason"]
    log.write_bytes(b"<a/>")
    assert everything(broker).bodies(1) == [b"<a/>"]
    wait_for(lambda: "nothing came for 0.05 s" in broker.log)
    assert broker.log.count("zip archive") == 1


def test_what_was_unread_when_a_file_was_copied_and_emptied_is_found_in_the_copy(log):
    log.write_bytes(b"one\n")
    file = FollowedFile(log, log)
    assert file.read() == b"one\n"
    append(log, b"two\n")
    shutil.copy(log, log.with_name("app-2026-01-31.log"))
    log.write_bytes(b"three, which is longer\n")
    assert b"".join(iter(file.read, None)) == b"two\n"
    assert file.next == log
    file.close()


def test_a_neighbour_with_a_like_name_is_no_rotation(log):
    log.write_bytes(b"one\n")
    file = FollowedFile(log, log)
    file.read()
    os.utime(log.rename(f"{log}.1"), (1, 1))
    for name in ("app-2.log", "app.log.2.gz", "app2.log.1", "app.log"):
        log.with_name(name).write_bytes(b"other\n")
    assert (file.read(), file.next) == (None, log)
    file.close()
    log.with_name("app.log.1").unlink()
    assert find(log, file.mark) is None


def test_a_pipe_is_turned_down_at_once(log):
    os.mkfifo(log)
    with pytest.raises(OSError, match="not a regular file"):
        FollowedFile(log, log)


def test_a_restart_loses_no_message_that_was_held_behind_a_cut_one(keeper, log):
    log.write_bytes(b"<m>first</m>\n<m>\n<m>held</m>\n")
    broker = keeper(config=source(f"file:{log}", interval="10ms"))
    everything(broker).receive(1)
    broker.process.terminate()
    assert broker.process.wait() == 0
    reader = everything(broker.start())
    reader.until(lambda: b"<m>held</m>" in [message.body for message in reader.messages])
    assert {message.body for message in reader.messages} == {b"<m>first</m>", b"<m>held</m>"}


def test_a_source_says_once_that_its_name_turns_json_into_xml(serve, tmp_path):
    for name in ("converted.jsonl", "kept.jsonl"):
        (tmp_path / name).write_text('{"a": 1}\n')
    converted = tmp_path / "converted.jsonl"
    broker = serve(config=source(f"file:{converted}") + source(f"file:{tmp_path}/kept.jsonl", format="json"))
    state_of(broker, 0, accepted=1)
    state_of(broker, 1, accepted=1)
    converted.rename(tmp_path / "rotated")
    converted.write_text('{"a": 2}\n')
    state_of(broker, 0, accepted=2)
    [warning] = [line for line in broker.log.splitlines() if "converted to XML" in line]
    assert "converted.jsonl" in warning
