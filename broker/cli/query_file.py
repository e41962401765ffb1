"""`queries apply`: makes a user's saved queries equal to those of a TOML file.

A file may be far larger than one call. So every change is first checked with the broker, and only then are
they made, one call each.
"""

from datetime import date
from pathlib import Path
from typing import NamedTuple

import msgspec

from seshat.overlay.topics import glob_list

from ..client import BlockingClient
from ..common.errors import BrokerError, ConfigError
from ..config.loading import did_you_mean, read_toml, reworded
from .listing import Json, items
from .terminal import report

HEADING = "[queries.NAME]"


class QueryTable(msgspec.Struct):
    """One query of the file."""

    query: str
    to: str | list[str] = []
    topic: str | list[str] = "*"
    sql: bool = False
    entering: bool = False
    gone: bool = False
    start: str | int | None = msgspec.field(default=None, name="from")  # only for a query that is new

    def definition(self) -> Json:
        """Returns what defines it, under the keys that `queries.add` and `queries.list` share."""
        destinations = [self.to] if isinstance(self.to, str) else list(dict.fromkeys(self.to))
        return {
            "query": self.query,
            "destinations": destinations,
            "topic": glob_list(self.topic),
            "sql": self.sql,
            "entering": self.entering,
            "gone": self.gone,
        }


class QueryChange(NamedTuple):
    """One change to the saved queries."""

    change: str  # removed, changed or added
    name: str
    arguments: Json  # of its call


def read_queries(file: Path) -> dict[str, QueryTable]:
    """Reads a file, or raises a ConfigError that names the key at fault."""
    document = read_toml(file)
    if unknown := next((key for key in document if key != "queries"), None):
        raise ConfigError(f"{file}: {unknown}: unknown key; each query is a table headed {HEADING}")
    if "queries" not in document:  # an empty file is more often an accident than a wish to remove them all
        raise ConfigError(
            f"{file}: there is no table headed {HEADING}; to remove all queries, write [queries]"
        )
    if not isinstance(tables := document["queries"], dict):
        raise ConfigError(f"{file}: queries: expected tables, each headed {HEADING}")
    return {name: _query(file, name, table) for name, table in tables.items()}


def _query(file: Path, name: str, table: object) -> QueryTable:
    if isinstance(table, dict):
        if inner := next((key for key, value in table.items() if isinstance(value, dict)), None):
            raise ConfigError(
                f'{file}: queries.{name}.{inner}: a name with a dot needs quotes: [queries."{name}.{inner}"]'
            )
        known = QueryTable.__struct_encode_fields__
        for key in table:
            if key not in known:
                raise ConfigError(f"{file}: queries.{name}.{key}: unknown key{did_you_mean(key, known)}")
        if isinstance(table.get("from"), date):  # TOML has times without quotes
            table["from"] = table["from"].isoformat()
    try:
        return msgspec.convert(table, QueryTable)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{file}: {reworded(str(error), f'queries.{name}')}") from None


def plan(client: BlockingClient, file: Path, wanted: dict[str, QueryTable]) -> list[QueryChange]:
    """Returns the changes to make, once the broker has found nothing wrong with any of them."""
    user = client.call("whoami")["user"]
    present = {saved["name"]: saved for saved in items(client, "queries.list", user=user)}
    changes = [QueryChange("removed", name, {}) for name in present if name not in wanted]
    for name, table in wanted.items():
        definition = table.definition()
        if name not in present:
            change = QueryChange("added", name, definition | {"from": table.start})
        elif any(present[name][key] != value for key, value in definition.items()):
            change = QueryChange("changed", name, definition | {"replace": True})
        else:
            continue
        try:
            most = client.call("queries.check", name=name, **change.arguments)["saved_queries"]
        except BrokerError as error:
            raise ConfigError(f"{file}: queries.{name}: {error.code}: {error.reason}") from None
        if len(wanted) > most:
            raise ConfigError(f"{file}: it has {len(wanted):,} queries, and limits.saved_queries is {most:,}")
        changes.append(change)
    return changes


def make(client: BlockingClient, change: QueryChange) -> None:
    call = "queries.remove" if change.change == "removed" else "queries.add"
    for warning in client.call(call, name=change.name, **change.arguments).get("warnings", ()):
        report(f"{warning['code']}: {change.name}: {warning['reason']}")
