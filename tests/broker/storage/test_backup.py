"""`backup`, and what readers see after a restore."""

import os
import pty
import resource
import shutil
import sqlite3
import stat
import subprocess
import termios
import threading
from contextlib import closing
from pathlib import Path

import pytest

from seshat.broker.storage import StorageError
from seshat.broker.storage.backup import FileSnapshot, new_backup
from support.brokers import readings, wait_for
from support.programs import cli
from support.saved import listed, save

END = b"<end/>"
FORMAT_1 = Path(__file__).with_name("format-1")


def everything(broker, since="earliest"):
    reader = broker.subscriber(f"--from {since} *")
    broker.publish([END])
    reader.until(lambda: reader.messages and reader.messages[-1].body == END)
    return [each.body for each in reader.messages if each.body != END], len(reader.warnings("gap"))


def restore(broker, tmp_path):
    broker.kill()
    shutil.rmtree(tmp_path / "state")
    shutil.copytree(tmp_path / "copy", tmp_path / "state")
    return broker.start()


def test_a_backup_under_load_is_private_whole_and_costs_the_broker_nothing(keeper, tmp_path):
    broker, sent, done = keeper(), readings(range(2000), size=5000), threading.Event()
    save(broker.connect(), "all", "*")
    broker.publish(sent)

    def publish():
        while not done.wait(0.001):
            broker.publish(batch := readings(range(len(sent), len(sent) + 3)))
            sent.extend(batch)

    (publisher := threading.Thread(target=publish)).start()
    (copy := tmp_path / "copy").mkdir(0o755)
    backup = cli("backup", tmp_path / "state", copy)
    done.set()
    publisher.join()
    assert (backup.returncode, backup.stderr) == (0, b"")
    assert {stat.S_IMODE(each.stat().st_mode) for each in (copy, *copy.iterdir())} == {0o700, 0o600}
    assert cli("check", copy).returncode == 0
    assert everything(broker) == (sent, 0)
    kept, gaps = everything(restore(broker, tmp_path))
    assert len(kept) >= 2000 and (kept, gaps) == (sent[: len(kept)], 1)
    wait_for(lambda: listed(broker.connect())["all"]["matched"] == len(kept) + 1)
    assert "damaged" not in broker.log


def test_whoever_had_read_past_the_end_gets_a_gap(keeper, serve, tmp_path):
    root = keeper()
    below = serve("--parent", root.address).connected().subscriber("*")
    durable = root.subscriber("--durable --name d *")
    root.publish(readings(range(4)))
    durable.ok(f"ACK d {durable.receive(4)[1].position}")
    durable.ok("UNSUBSCRIBE d")
    assert cli("backup", tmp_path / "state", tmp_path / "copy").returncode == 0
    lost = root.publish(readings(range(4, 8)))["position"]
    below.receive(8)
    new = restore(root, tmp_path).publish(readings([8]))["position"]
    assert new > lost and below.bodies(1) == readings([8]) and len(below.warnings("gap")) == 1
    root.kill()  # the gap outlives a restart, and the restart is no second one
    assert everything(root.start(), since=lost + 1) == (readings([8]), 1)
    assert root.subscriber(f"--from {new} *").bodies(2) == [*readings([8]), END]
    assert root.log.count("a backup was restored") == 1


def test_a_salvaged_backup_is_still_a_backup(keeper, serve, tmp_path):
    keeper().publish(readings([1]))
    cli("backup", tmp_path / "state", tmp_path / "copy")
    cli("check", tmp_path / "copy", "--salvage", tmp_path / "new")
    assert everything(serve("--data-dir", tmp_path / "new")) == (readings([1]), 1)


def test_a_stopped_brokers_directory_is_left_as_it_is_and_keeps_its_format(tmp_path):
    state = shutil.copytree(FORMAT_1, tmp_path / "state")
    before = {file: file.read_bytes() for file in state.iterdir()}
    assert cli("backup", state, tmp_path / "a/b").returncode == 0
    assert before == {file: file.read_bytes() for file in state.iterdir()}
    for file in before:
        with closing(sqlite3.connect(tmp_path / "a/b" / file.name)) as sql:
            assert sql.execute("PRAGMA user_version").fetchone() == (1,)


def test_bad_arguments_are_named_and_nothing_is_made(tmp_path):
    (tmp_path / "file").write_text("mine")
    for source, target, reason in [
        (FORMAT_1, tmp_path, "is not empty"),
        (FORMAT_1, tmp_path / "file", "is a file"),
        (tmp_path, tmp_path / "copy", "is not a data directory"),
        (tmp_path / "nowhere", tmp_path / "copy", "does not exist"),
    ]:
        backup = cli("backup", source, target)
        assert backup.returncode == 2 and reason in backup.stderr.decode()
    assert [file.name for file in tmp_path.iterdir()] == ["file"]


def test_a_backup_that_fails_leaves_nothing(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = ["seshat-broker", "backup", FORMAT_1, tmp_path / "copy"]
    backup = subprocess.run(command, capture_output=True, preexec_fn=small_disk)
    assert backup.returncode == 2 and b"log.sqlite could not be copied" in backup.stderr
    assert not any(tmp_path.iterdir())


def test_what_a_killed_backup_leaves_is_refused(tmp_path):
    with new_backup(tmp_path / "copy"):
        left = shutil.copytree(tmp_path / "copy", tmp_path / "left")
    for command in (["check", left], ["serve", "--data-dir", left], ["backup", left, tmp_path / "other"]):
        refusal = cli(*command)
        assert refusal.returncode == 2 and b"never finished" in refusal.stderr


def test_a_broker_that_starts_during_the_backup_cannot_spoil_it_unnoticed(tmp_path):
    state = shutil.copytree(FORMAT_1, tmp_path / "state")
    with closing(FileSnapshot(state / "log.sqlite")) as snapshot:
        with closing(sqlite3.connect(state / "log.sqlite")) as sql, sql:
            sql.execute("DELETE FROM records")
        with pytest.raises(StorageError, match="try again"):
            snapshot.copy_to(tmp_path, lambda size: None, None)


def test_a_terminal_shows_the_progress(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run(["seshat-broker", "backup", FORMAT_1, tmp_path / "copy"], stderr=theirs, check=True)
    assert b"%|" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
