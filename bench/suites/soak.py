"""Ten minutes of publishing, while subscribers and queries come and go. Memory must stay flat."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

from ..data.quotes import QUERY, near_misses, selective
from ..data.workload import Query, lines
from ..figures import MEGABYTES, Figure, Other, Row, Target
from ..measuring import Bench
from ..rig.servers import Server, seshat
from ..rig.wires import Wire, route

COPIES = 10  # of the quotes, between two changes of subscribers


def run(bench: Bench) -> None:
    seconds, workload, fresh = bench.seconds(600), selective(), near_misses()
    block, wanted = lines(workload.messages) * COPIES, len(lines(workload.wanted)) * COPIES
    with (
        seshat(bench, f"--retain={bench.size('64MiB', quick='1MiB')}") as root,
        seshat(bench, parents=[root]) as child,
        ExitStack() as stack,
    ):
        steady, repeats = route(stack, root.port, child.port, [QUERY.text]), 0
        servers = {"Root": root, "Child": child}
        quarters: list[dict[str, list[float]]] = [{name: [] for name in servers} for _ in range(4)]
        for quarter in quarters:
            end = time.monotonic() + seconds / 4
            while time.monotonic() < end:
                with _new_subscriber(root, fresh) as polite, _new_subscriber(child, fresh) as abrupt:
                    steady.publisher.sendall(block)
                    for subscriber in (*steady.subscribers, polite, abrupt):
                        subscriber.skip(wanted)
                    polite.command("UNSUBSCRIBE *", "QUIT")
                    abrupt.reset_on_close()
                repeats += 1
                for name, server in servers.items():
                    quarter[name].append(server.memory())
        steady.check_drained()
        for name, server in servers.items():
            early, late = (Figure(MEGABYTES, [max(quarters[at][name])]) for at in (1, 3))
            row = Row(f"{name}, last quarter", late, Other("second quarter", early), Target(most=1.05))
            row.peak = server.peak_memory()
            bench.findings.rows.append(row)
    published = repeats * COPIES * len(workload.messages)
    bench.findings.notes.append(f"In {seconds:g} s: {published:,} messages and {2 * repeats:,} subscribers.")


def _new_subscriber(server: Server, fresh: Iterator[Query]) -> Wire:
    """Connects a new subscriber, with twenty queries that were never seen before."""
    wire = Wire(server.port)
    wire.command(*(f"SUBSCRIBE {query.text}" for query in (QUERY, *islice(fresh, 20))))
    return wire
