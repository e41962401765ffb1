"""Inserts a row for each match into a PostgreSQL table. The primary key keeps repeats out."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import parse_qs, unquote

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.errors import UniqueViolation

from .base import BlockingDestination, Endpoint, RefusedError, UnavailableError, table_name
from .match import ADD_EVENT, Match, columns_for

CREATE = """
    CREATE TABLE IF NOT EXISTS {} (
        key text PRIMARY KEY, owner text NOT NULL, query text NOT NULL, position bigint NOT NULL,
        time timestamptz NOT NULL, topic text NOT NULL, message text NOT NULL
    )
"""
INSERT = "INSERT INTO {} ({}) VALUES {}"
HAS_EVENT = "SELECT FROM pg_attribute WHERE attname = 'event' AND attrelid = to_regclass(%s)"
INDEXES_THE_KEY = """
    SELECT FROM pg_attribute WHERE attname = 'key'
    AND attrelid = to_regclass(quote_ident(%s) || '.' || quote_ident(%s))
"""

# The classes of SQLSTATE for which the row is not at fault, so that it is sent again.
TEMPORARY = {"08", "40", "53", "55", "57", "58"}  # the connection, a deadlock, resources, locks, a shutdown
MISCONFIGURED = {"0A", "25", "26", "28", "3D", "3F", "42", "F0", "HV", "XX"}  # rights, tables, a standby


class Postgres(BlockingDestination):
    """A PostgreSQL table, which is created if it is missing."""

    def __init__(self, endpoint: Endpoint) -> None:
        options = _options(endpoint)
        self._table = f'"{table_name(options.pop("table", None))}"'
        self._timeout = math.ceil(endpoint.timeout * 1000)
        try:
            self._conninfo = make_conninfo("", **options)
        except psycopg.Error:  # its text may quote a secret
            raise ValueError("expected postgresql://USER@HOST/DATABASE, and only libpq's options") from None
        self._idle: psycopg.Connection | None = None

    def write(self, matches: Sequence[Match]) -> None:
        connection, self._idle = self._idle, None  # so that no other thread closes it while it is in use
        try:
            connection = connection or self._connect()
        except psycopg.Error as error:
            raise UnavailableError(_describe(error)) from None
        try:
            with connection.transaction():
                connection.execute(f"SET LOCAL statement_timeout = {self._timeout}")
                if not self._insert(connection, matches):
                    for match in matches:
                        self._insert(connection, [match])
        except psycopg.Error as error:
            raise (RefusedError if _is_refusal(error) else UnavailableError)(_describe(error)) from None
        finally:
            self._idle = connection

    def disconnect(self) -> None:
        connection, self._idle = self._idle, None
        if connection:
            connection.close()

    def _connect(self) -> psycopg.Connection:
        connection = psycopg.connect(self._conninfo, autocommit=True, prepare_threshold=None)
        try:
            # Check first: even with IF NOT EXISTS, CREATE needs the right to create tables.
            if connection.execute("SELECT to_regclass(%s) IS NULL", [self._table]).fetchone() == (True,):
                with suppress(UniqueViolation):  # another broker made it at the same moment
                    connection.execute(CREATE.format(self._table))
        except psycopg.Error:
            connection.close()
            raise
        return connection

    def _insert(self, connection: psycopg.Connection, matches: Sequence[Match]) -> bool:
        """Inserts all of the rows, or returns False if one of them is there already.

        `ON CONFLICT (key)` would need the right to read the table.
        """
        columns = columns_for(matches)
        if "event" in columns and not connection.execute(HAS_EVENT, [self._table]).rowcount:
            connection.execute(ADD_EVENT.format(self._table))
        rows = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(matches))
        values = [value for match in matches for value in match.as_row(len(columns))]
        try:
            with connection.transaction():
                connection.execute(INSERT.format(self._table, ", ".join(columns), rows), values)
        except UniqueViolation as error:
            index = error.diag.schema_name, error.diag.constraint_name
            if not connection.execute(INDEXES_THE_KEY, index).rowcount:
                raise
            return False
        return True


def _options(endpoint: Endpoint) -> dict[str, str]:
    """Turns the URL into libpq's keywords. Hosts are listed before the path, or in `host` options."""
    address, _, after = endpoint.url.secret_text.partition("//")[2].partition("?")
    query = {name: ",".join(values) for name, values in parse_qs(after).items()}
    hosts = query.pop("host", "") or address.partition("/")[0].rpartition("@")[2]
    names, ports = zip(*map(_split_host, hosts.split(",")), strict=True)
    seconds = math.ceil(endpoint.timeout)
    options = {
        "host": ",".join(names),
        "port": ",".join(ports) if any(ports) else endpoint.url.port,
        "user": endpoint.login.user,
        "password": endpoint.login.password,
        "dbname": endpoint.url.path.removeprefix("/"),
        "target_session_attrs": len(names) > 1 and "read-write",  # or it would settle for a standby
        "connect_timeout": seconds,
        "tcp_user_timeout": seconds * 1000,
        "keepalives_idle": seconds,
        "client_encoding": "utf8",
        "sslmode": endpoint.ca and "verify-full",
        "sslrootcert": endpoint.ca,
    }
    return {name: str(value) for name, value in options.items() if value} | query


def _split_host(text: str) -> tuple[str, str]:
    """Splits HOST:PORT or [ADDRESS]:PORT. The port may be missing, and the host may be a socket's folder."""
    found = re.fullmatch(r"\[(.*)\]:?(\d*)", text) or re.fullmatch(r"([^:]*):(\d*)", text)
    return (unquote(found[1]), found[2]) if found else (unquote(text), "")


def _is_refusal(error: psycopg.Error) -> bool:
    """Returns whether a row is at fault. A trigger may raise any code, so the other causes are listed."""
    if not error.sqlstate:
        return isinstance(error, psycopg.DataError)
    by_trigger = error.diag.source_function == "exec_stmt_raise"
    return error.sqlstate[:2] not in (TEMPORARY if by_trigger else TEMPORARY | MISCONFIGURED)


def _describe(error: psycopg.Error) -> str:
    """Returns an error's message without its detail and context, which would quote the row."""
    return error.diag.message_primary or str(error)
