"""The text paper's experiment: INCLUDES against LIKE, at six levels of expense."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from ..data.prose import SOUGHT, posts
from ..data.workload import Query, Workload
from ..figures import Target
from ..measuring import Bench, Measure, Side
from ..rig.engines import engine_with, matching
from ..rig.load import filtering
from ..rig.servers import Server, seshat
from ..rig.wires import route

LEVELS = {
    1: ("subject", ("question",)),
    2: ("body", ("question",)),
    **{level: ("body", SOUGHT[: level - 2]) for level in (3, 4, 5, 6)},
}
INCLUDES, LIKE = "{} INCLUDES '{}'", "{} LIKE '%{}%'"

Way = Callable[[Workload, int], Measure]


def run(bench: Bench) -> None:
    messages = posts(matching=0.9)[: bench.size(500, quick=50)]

    def workload(form: str, level: int) -> Workload:
        field, words = LEVELS[level]
        selector = " AND ".join(form.format(field, word) for word in words)
        return Workload(
            messages, [Query(selector, " and ".join(f"contains(//{field}, '{w}')" for w in words))]
        )

    def levels(where: str, way: Way, peak: Callable[[], int] | None = None) -> None:
        for subscribers in bench.size((10, 50), quick=(10,)):
            for level in LEVELS:
                includes, like = (way(workload(form, level), subscribers) for form in (INCLUDES, LIKE))
                name = f"{where}, {subscribers} subscribers, level {level}"
                row = bench.measure(name, includes, Side("`LIKE`", like), peak=peak)
                row.is_detail = subscribers < 50 and where == "Engine"  # it stores equal queries once

    levels("Engine", partial(_alone, bench))
    hardest, easiest = (_alone(bench, workload(INCLUDES, level), 50) for level in (6, 2))
    bench.measure(
        "Engine, 50 subscribers, level 6", hardest, Side("level 2", easiest), target=Target(least=0.8)
    ).is_detail = True
    with seshat(bench) as server:
        levels("Broker", partial(_through, bench, server), server.peak_memory)


def _alone(bench: Bench, workload: Workload, subscribers: int) -> Measure:
    engine = engine_with([workload.queries[0].text] * subscribers, sql=True)
    return matching(engine, workload.messages, len(workload.wanted), bench.seconds(0.06))


def _through(bench: Bench, server: Server, workload: Workload, subscribers: int) -> Measure:
    queries = [f"--sql {workload.queries[0].text}"] * subscribers

    def measure() -> float:
        """Runs one round with new subscribers.

        If they stayed, they would also get the other side's messages.
        """
        with ExitStack() as stack:
            way = route(stack, server.port, server.port, queries)
            rate = filtering(way, workload, bench.seconds(0.1))()
            for subscriber in way.subscribers:
                subscriber.command("UNSUBSCRIBE *")
            return rate

    return measure
