"""One broker routing by content, beside NATS routing the same messages by subject."""

import hashlib
import secrets
from collections.abc import Callable
from contextlib import ExitStack

from ..data.quotes import QUERY, selective
from ..data.workload import Query, Workload
from ..figures import MICROSECONDS, RATE, Target, Unit
from ..measuring import Bench, Measure, Side
from ..rig.engines import lxml_loop
from ..rig.load import STEADY_RATE, filtering, latency, throughput
from ..rig.peers import nats
from ..rig.servers import seshat
from ..rig.wires import Route, nats_route, route

RESTRICTION = Query("Volume > 100000", "//Volume > 100000")


def run(bench: Bench) -> None:
    workload, seconds = selective(), bench.seconds(0.4)
    quotes = workload.messages

    def compare(
        names: list[str],
        queries: list[str],
        load: Callable[[Route], Measure],
        target: Target,
        unit: Unit = RATE,
    ) -> None:
        """Adds a row for each name, one after another on the same servers."""
        with seshat(bench) as ours, nats(bench) as theirs, ExitStack() as stack:
            peer = theirs and Side(
                "NATS",
                load(nats_route(stack, theirs.port, theirs.port, [b"ok"] * len(queries))),
                is_peer=True,
            )
            measure = load(route(stack, ours.port, ours.port, queries))
            for name in names:
                bench.measure(name, measure, peer, unit=unit, target=peer and target, peak=ours.peak_memory)

    with seshat(bench) as server, ExitStack() as stack:
        rate = filtering(route(stack, server.port, server.port, [QUERY.text]), workload, seconds)
        lxml = lxml_loop(bench, workload, "lxml, no sockets")
        bench.measure("One subscriber", rate, lxml, target=Target(least=10), peak=server.peak_memory)
    compare(
        ["One subscriber"], [QUERY.text], lambda way: filtering(way, workload, seconds), Target(least=0.6)
    )
    compare(
        ["Every message to 100 subscribers", "Every message to 100 subscribers, once warm"],
        ["Year = 2026"] * 100,
        lambda way: throughput(way, quotes, quotes, seconds),
        Target(least=3),
    )
    compare(
        [f"Latency at {STEADY_RATE:,} a second"],
        [QUERY.text],
        lambda way: latency(way, workload.wanted[0], seconds),
        Target(most=3),
        MICROSECONDS,
    )
    _restrict(bench, quotes, seconds)


def _restrict(bench: Bench, quotes: list[bytes], seconds: float) -> None:
    both = Query(f"({QUERY.text}) & {RESTRICTION.text}", f"({QUERY.xpath}) and {RESTRICTION.xpath}")
    workload, token = Workload(quotes, [both]), secrets.token_hex()
    grants = (
        f'token_sha256 = "{hashlib.sha256(token.encode()).hexdigest()}"\npublish = ["*"]\nsubscribe = ["*"]'
    )
    with ExitStack() as stack:

        def rate(user: str, more: str, query: str) -> Measure:
            config = bench.scratch / f"{user}.toml"
            config.write_text(f"[users.{user}]\n{grants}\n{more}\n")
            port = stack.enter_context(seshat(bench, f"--config={config}")).port
            return filtering(route(stack, port, port, [query], f"AUTH {user} {token}"), workload, seconds)

        bench.measure(
            "A user with `restrict`",
            rate("restricted", f'restrict = "{RESTRICTION.text}"', QUERY.text),
            Side("one further condition", rate("free", "", both.text)),
            target=Target(least=0.95),
        )
