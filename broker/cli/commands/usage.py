"""The commands that show how a broker is used: subscriptions, clients, topics, and one's own grants."""

import json
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import TypeVar

import click

from ...client import BlockingClient
from ..connecting import Target, client_options
from ..listing import Json, full_name, show, table, written
from ..options import count, json_option, owner_option
from ..terminal import report

F = TypeVar("F", bound=Callable[..., object])

LIMIT = 1000
LARGEST_PAGE = 10_000
COST_HEADINGS = ("SECONDS", "MATCHED", "BACKLOG", "PENDING")


def _extent_options(command: F) -> F:
    limit_help = f"Show only the N costliest. Default: {LIMIT}."
    click.option("--all", "everything", is_flag=True, help="Show all, however many there are.")(command)
    return click.option("--limit", type=count, default=LIMIT, metavar="N", help=limit_help)(command)


@click.command()
@click.option("--client", metavar="ID", help="Only those of this client.")
@_extent_options
@owner_option
@json_option
@client_options
def subscriptions(
    client: str | None, limit: int, everything: bool, owner: str | None, as_json: bool, target: Target
) -> None:
    """List the subscriptions, the costliest first.

    SECONDS is the time spent on matching it. BACKLOG is how many positions it lags behind the broker, and
    PENDING how many bytes wait for its client to read them.
    """
    found = _costliest(
        target.connect(), "subscriptions.list", None if everything else limit, user=owner, client=client
    )
    show(found, as_json, _subscription_lines)


@click.group()
def clients() -> None:
    """List the connected clients, and drop one."""


@clients.command("list")
@_extent_options
@owner_option
@json_option
@client_options
def list_clients(limit: int, everything: bool, owner: str | None, as_json: bool, target: Target) -> None:
    """List the clients and child brokers, the costliest first."""
    found = _costliest(target.connect(), "clients.list", None if everything else limit, user=owner)
    show(found, as_json, _client_lines)


@clients.command("drop")
@click.argument("id")
@json_option
@client_options
def drop_client(id: str, as_json: bool, target: Target) -> None:
    """Close a client's connection, which ends its subscriptions."""
    dropped = target.connect().call("clients.drop", id=id)
    if as_json:
        print(json.dumps(dropped))


@click.command()
@json_option
@client_options
def topics(as_json: bool, target: Target) -> None:
    """List the topics, with their messages, rates and keys.

    MESSAGES counts from the broker's start. A child has only those that its parent has sent it.
    """
    show(target.connect().call("topics.list")["items"], as_json, _topic_lines)


@click.command()
@json_option
@client_options
def whoami(as_json: bool, target: Target) -> None:
    """Show the user's grants at a broker."""
    show([target.connect().call("whoami")], as_json, _grant_lines)


def _costliest(client: BlockingClient, call: str, limit: int | None, /, **arguments: object) -> list[Json]:
    """Fetch the costliest items, or all, and say how many are left out."""
    if limit is not None and limit <= LARGEST_PAGE:
        page = client.call(call, limit=max(1, limit), **arguments)
        found, total = page["items"], page["total"]
    else:
        found, after = [], ""
        while after is not None:
            page = client.call(call, order="age", after=after, limit=LARGEST_PAGE, **arguments)
            found += page["items"]
            after = page["next"]
        found.sort(key=itemgetter("seconds", "matched"), reverse=True)
        total = len(found)
    if limit is not None and total > limit:
        report(f"showing the costliest {limit:,} of {total:,}; --limit or --all shows more")
    return list(found[:limit])


def _costs(item: Json) -> tuple[str, ...]:
    return f"{item['seconds']:.3f}", *(_figure(item[key]) for key in ("matched", "backlog", "pending"))


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,}"


def _subscription_lines(found: Iterable[Json]) -> list[str]:
    rows = ((full_name(item), _holder(item), *_costs(item), written(item)) for item in found)
    return table(("NAME", "CLIENT", *COST_HEADINGS, "QUERY"), rows)


def _holder(subscription: Json) -> str:
    notes = [subscription["kind"]] * (subscription["kind"] != "client") + ["isolated"] * subscription[
        "isolated"
    ]
    return (subscription["client"] or "-") + (f" ({', '.join(notes)})" if notes else "")


def _client_lines(found: Iterable[Json]) -> list[str]:
    rows = (
        (
            item["id"],
            item["user"] or "-",
            item["protocol"],
            *map(_figure, (item["published"], item["subscriptions"])),
            *_costs(item),
            " ".join(filter(None, (item["address"], item["name"], "(isolated)" * item["isolated"]))),
        )
        for item in found
    )
    return table(("ID", "USER", "PROTOCOL", "PUBLISHED", "SUBSCRIPTIONS", *COST_HEADINGS, "FROM"), rows)


def _topic_lines(found: Iterable[Json]) -> list[str]:
    rows = ((item["name"], *(_figure(item[key]) for key in ("messages", "rate", "keys"))) for item in found)
    return table(("TOPIC", "MESSAGES", "MESSAGES/S", "KEYS"), rows)


def _grant_lines(answers: Iterable[Json]) -> list[str]:
    [me] = answers
    rows = [
        ("user", me["user"] or "anybody, as the broker has no users"),
        *((key, ", ".join(me[key]) or "nothing") for key in ("publish", "subscribe")),
        ("restrict", me.get("restrict") or "none"),
        *((key, "yes" if me[key] else "no") for key in ("link", "admin") if key in me),
    ]
    return table(("broker", me["broker"]), rows)
