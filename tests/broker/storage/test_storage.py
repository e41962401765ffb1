import asyncio
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from seshat.broker.common.errors import ConfigError
from seshat.broker.storage import DataDir, Schema, StorageError
from support.brokers import HOST, free_port
from support.programs import cli

NOTES = Schema("notes.sqlite", b"Note", ("CREATE TABLE notes (text TEXT UNIQUE)",))
LATER = replace(NOTES, steps=(*NOTES.steps, "ALTER TABLE notes ADD stars DEFAULT 3"))


def execute(folder, *statements, schema=NOTES, then=lambda: None):
    async def main():
        directory = DataDir(folder)
        try:
            directory.open()
            database = await directory.database(schema)
            rows = await database.run(lambda sql: [sql.execute(each).fetchall() for each in statements])
            then()
            return rows[-1]
        finally:
            await directory.close()

    return asyncio.run(main())


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if not file.name.endswith("-shm")}


def test_work_is_stored_whole_or_not_at_all(tmp_path):
    folder = tmp_path / "not yet" / "made?#%41"
    execute(folder, "INSERT INTO notes VALUES ('a')")
    with pytest.raises(StorageError, match=r"notes\.sqlite: UNIQUE"):
        execute(folder, "INSERT INTO notes VALUES ('b')", "INSERT INTO notes VALUES ('a')")
    assert execute(folder, "SELECT * FROM notes") == [("a",)]
    assert execute(folder, "SELECT * FROM pragma_journal_mode, pragma_synchronous") == [("wal", 2)]


def test_an_older_file_is_migrated(tmp_path):
    execute(tmp_path, "INSERT INTO notes VALUES ('a')")
    assert execute(tmp_path, "SELECT * FROM notes", schema=LATER) == [("a", 3)]


@pytest.mark.parametrize("left", ["closed", "killed"])
def test_a_newer_file_is_refused_untouched(tmp_path, left):
    closed, killed = tmp_path / "closed", tmp_path / "killed"
    execute(closed, "SELECT 1")
    execute(closed, "SELECT 1", schema=LATER, then=lambda: shutil.copytree(closed, killed))
    before = contents(tmp_path / left)
    with pytest.raises(ConfigError, match=r"notes\.sqlite has schema version 2, .* up to version 1"):
        execute(tmp_path / left, "SELECT 1")
    assert contents(tmp_path / left) == before


@pytest.mark.parametrize("fault", ["text", "empty", "cut", "foreign"])
def test_a_damaged_or_foreign_file_is_refused_untouched(tmp_path, fault):
    execute(tmp_path, "SELECT 1")
    file = tmp_path / NOTES.file
    file.write_bytes({"text": b"my notes\n" * 99, "cut": file.read_bytes()[:5000]}.get(fault, b""))
    if fault == "foreign":
        with closing(sqlite3.connect(file)) as other:
            other.execute("CREATE TABLE recipes (name)")
    before = contents(tmp_path)
    with pytest.raises(ConfigError, match=r"notes\.sqlite is damaged, or is not this broker's"):
        execute(tmp_path, "SELECT 1")
    assert contents(tmp_path) == before


def test_a_directory_has_one_broker_until_that_one_dies(serve, tmp_path):
    first = serve("--data-dir", tmp_path / "state")
    second = cli("serve", "--listen", f"{HOST}:{free_port()}", "--data-dir", tmp_path / "state")
    assert second.returncode == 2
    assert second.stderr.decode().splitlines() == [
        f"seshat-broker: data_dir: {tmp_path / 'state'} is in use by another broker"
    ]
    first.kill()
    assert serve("--data-dir", tmp_path / "state").publish([b"<a/>"])["accepted"] == 1


def test_a_file_is_no_data_directory(tmp_path):
    (tmp_path / "state").touch()
    with pytest.raises(ConfigError, match="state is not a directory"):
        execute(tmp_path / "state")
