"""Inserts a row for each match into a table of a SQLite file. The primary key keeps repeats out."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing

from .base import BlockingDestination, Endpoint, RefusedError, UnavailableError, table_name
from .match import ADD_EVENT, Match, columns_for

CREATE = """
    CREATE TABLE IF NOT EXISTS "{}" (
        key TEXT PRIMARY KEY, owner TEXT NOT NULL, query TEXT NOT NULL, position INTEGER NOT NULL,
        time TEXT NOT NULL, topic TEXT NOT NULL, message TEXT NOT NULL
    )
"""
INSERT = 'INSERT INTO "{}" ({}) VALUES ({}) ON CONFLICT (key) DO NOTHING'
HAS_EVENT = "SELECT 1 FROM pragma_table_info(?) WHERE name = 'event'"


class Sqlite(BlockingDestination):
    """A SQLite table, which is created if it is missing."""

    def __init__(self, endpoint: Endpoint) -> None:
        if not endpoint.url.file:
            raise ValueError("expected sqlite:///relative/path or sqlite:////absolute/path")
        self._path = endpoint.url.file
        self._table = table_name(endpoint.url.options("table").get("table"))
        self._timeout = endpoint.timeout

    def write(self, matches: Sequence[Match]) -> None:
        try:
            with closing(sqlite3.connect(self._path, timeout=self._timeout)) as connection, connection:
                connection.execute(CREATE.format(self._table))
                columns = columns_for(matches)
                if "event" in columns and not connection.execute(HAS_EVENT, [self._table]).fetchone():
                    connection.execute(ADD_EVENT.format(f'"{self._table}"'))
                insert = INSERT.format(self._table, ", ".join(columns), ", ".join("?" * len(columns)))
                connection.executemany(insert, [match.as_row(len(columns)) for match in matches])
        except (sqlite3.IntegrityError, sqlite3.DataError) as error:
            raise RefusedError(str(error)) from None
        except sqlite3.Error as error:
            raise UnavailableError(str(error)) from None
