"""Inserts a row for each match into a PostgreSQL table. The primary key keeps repeats out."""

import math
from collections.abc import Sequence

import sqlalchemy as sql
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, IntegrityError

from .base import BlockingDestination, Endpoint, Match, RefusedError, UnavailableError, table_name


class Postgres(BlockingDestination):
    def __init__(self, endpoint: Endpoint) -> None:
        try:
            url = sql.make_url(endpoint.url.secret_text)
        except (ArgumentError, ValueError):  # their words may quote it
            raise ValueError("expected postgresql://USER@HOST/DATABASE") from None
        self._table = sql.Table(
            table_name(",".join(url.normalized_query.get("table", ())) or None),
            sql.MetaData(),
            sql.Column("key", sql.Text, primary_key=True),
            sql.Column("owner", sql.Text, nullable=False),
            sql.Column("query", sql.Text, nullable=False),
            sql.Column("position", sql.BigInteger, nullable=False),
            sql.Column("time", sql.DateTime(timezone=True), nullable=False),
            sql.Column("topic", sql.Text, nullable=False),
            sql.Column("message", sql.Text, nullable=False),
        )
        seconds = math.ceil(endpoint.timeout)
        defaults = {
            "connect_timeout": seconds,
            "tcp_user_timeout": seconds * 1000,
            "keepalives_idle": seconds,
        }
        options = {name: str(value) for name, value in defaults.items()} | {"client_encoding": "utf8"}
        if endpoint.ca:
            options |= {"sslmode": "verify-full", "sslrootcert": str(endpoint.ca)}
        url = url.set(
            drivername="postgresql+psycopg",
            password=endpoint.password or None,
            query=options | dict(url.query),
        )
        self._engine = sql.create_engine(url.difference_update_query(["table"]), hide_parameters=True)
        self._bound = sql.text(f"SET LOCAL statement_timeout = {seconds * 1000}")
        self._made = False

    def write(self, matches: Sequence[Match]) -> None:
        rows = [dict(zip(self._table.columns.keys(), match.as_row(), strict=True)) for match in matches]
        try:
            with self._engine.begin() as connection:
                connection.execute(self._bound)
                if not self._made:
                    self._table.create(connection, checkfirst=True)
                connection.execute(insert(self._table).on_conflict_do_nothing(index_elements=["key"]), rows)
            self._made = True
        except DBAPIError as error:
            reason = str(error.orig).partition("\nDETAIL")[0]  # which would quote the row
            raise (RefusedError if isinstance(error, DataError | IntegrityError) else UnavailableError)(
                reason
            ) from None

    def disconnect(self) -> None:
        self._made = False
        self._engine.dispose()
