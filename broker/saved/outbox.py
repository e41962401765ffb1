"""The queues of matches that are yet to be sent, in the table `outbox`. It runs on the database's thread.

A match is in one queue for each destination of its query, and may also be in that of a single recipient of a
mail. It is counted once, when it leaves its last queue: as refused if any refused it, else as delivered.
"""

import json
from collections.abc import Iterable, Sequence
from sqlite3 import Connection
from typing import NamedTuple

REFUSED_BY_SOME = "\n"  # a row in this pseudo-queue marks a refused match that is still in other queues

_THESE = "query = :query AND message IN (SELECT value FROM json_each(:messages))"
_ELSEWHERE = "SELECT 1 FROM outbox other WHERE other.message = outbox.message AND other.query = outbox.query"
_IN_NO_OTHER_QUEUE = f"NOT EXISTS ({_ELSEWHERE} AND other.destination NOT IN (:queue, :flag))"


class Ref(NamedTuple):
    """Identifies a stored match. These sort in the order of the log."""

    message: int
    query: int


def recipient_queue(destination: str, recipient: str) -> str:
    """Names the queue of one recipient of a destination."""
    return f"{destination}\n{recipient}"


def fill(connection: Connection, first: int) -> None:
    """Queues the matches of the messages from that id on, for each destination of their queries."""
    connection.execute(
        """
        INSERT INTO outbox
        SELECT destination, message, query FROM matches CROSS JOIN queries ON id = query
        WHERE message >= :first AND destination IS NOT NULL
        UNION ALL
        SELECT value, message, query
        FROM matches CROSS JOIN queries ON queries.id = query CROSS JOIN json_each(other_destinations)
        WHERE message >= :first AND other_destinations != '[]'
        """,
        {"first": first},
    )


def enqueue(connection: Connection, queue: str, ref: Ref) -> None:
    """Adds a match to a further queue, unless it has left all queues meanwhile."""
    connection.execute(
        "INSERT OR IGNORE INTO outbox SELECT ?, message, query FROM outbox WHERE message = ? AND query = ?",
        (queue, *ref),
    )


def settle(connection: Connection, queue: str, refs: Sequence[Ref], refusal: str | None) -> None:
    """Takes matches off a queue, and counts them. Those that have expired meanwhile are not counted again."""
    by_query: dict[int, list[int]] = {}
    for message, query in refs:
        by_query.setdefault(query, []).append(message)
    for query, messages in by_query.items():
        values = {"queue": queue, "flag": REFUSED_BY_SOME, "query": query, "messages": json.dumps(messages)}
        in_queue = f"FROM outbox WHERE destination = :queue AND {_THESE}"
        flag = f"INSERT OR IGNORE INTO outbox SELECT :flag, message, query {in_queue}"
        if refusal is not None and connection.execute(flag, values).rowcount:
            _note_refusal(connection, Ref(messages[-1], query), queue, refusal)
        [done] = connection.execute(f"SELECT count(*) {in_queue} AND {_IN_NO_OTHER_QUEUE}", values).fetchone()
        connection.execute(f"DELETE {in_queue}", values)
        refused = connection.execute(
            f"DELETE FROM outbox WHERE destination = :flag AND {_THESE} AND {_IN_NO_OTHER_QUEUE}", values
        ).rowcount
        connection.execute(
            "UPDATE queries SET delivered = delivered + ?, refused = refused + ? WHERE id = ?",
            (done - refused, refused, query),
        )


def _note_refusal(connection: Connection, ref: Ref, queue: str, reason: str) -> None:
    """Keeps the reason for the listing, with the destination's name if the query has several."""
    destination = queue.partition("\n")[0]
    connection.execute(
        """
        UPDATE queries SET refusal = CASE other_destinations WHEN '[]' THEN ? ELSE ? END,
            refusal_position = (SELECT position FROM messages WHERE id = ?) WHERE id = ?
        """,
        (reason, f"{destination}: {reason}", *ref),
    )


def withdraw(connection: Connection, query: int, destinations: Sequence[str]) -> None:
    """Drops a query's unsent matches from the queues of some destinations, and of their recipients."""
    for name in destinations:
        connection.execute(
            "DELETE FROM outbox WHERE (destination = ? OR destination BETWEEN ? AND ?) AND query = ?",
            (name, *_recipient_range(name), query),
        )
    values = {"queue": REFUSED_BY_SOME, "flag": REFUSED_BY_SOME, "query": query}
    refused = connection.execute(
        f"DELETE FROM outbox WHERE destination = :flag AND query = :query AND {_IN_NO_OTHER_QUEUE}", values
    ).rowcount
    connection.execute("UPDATE queries SET refused = refused + ? WHERE id = ?", (refused, query))


def refuse_former_recipients(connection: Connection, destination: str, recipients: Iterable[str]) -> None:
    """Empties the queues of recipients that a destination no longer lists, as nobody would send them."""
    current = {recipient_queue(destination, recipient) for recipient in recipients}
    queues = connection.execute(
        "SELECT DISTINCT destination FROM outbox WHERE destination BETWEEN ? AND ?",
        _recipient_range(destination),
    )
    for queue in {queue for [queue] in queues} - current:
        refs = connection.execute(
            "SELECT message, query FROM outbox WHERE destination = ?", [queue]
        ).fetchall()
        settle(connection, queue, refs, "an address that had deferred it is no longer a recipient")


def _recipient_range(destination: str) -> tuple[str, str]:
    """Returns the bounds between which the names of all its recipients' queues sort."""
    return recipient_queue(destination, ""), recipient_queue(destination, "\x7f")


def recount(connection: Connection, query: int) -> None:
    """Counts the matches that are neither settled nor queued, after a query's destinations have changed."""
    connection.execute(
        """
        UPDATE queries SET unaddressed = matched - delivered - refused - expired
            - (SELECT count(DISTINCT message) FROM outbox WHERE query = :query)
        WHERE id = :query
        """,
        {"query": query},
    )
