"""The Seshat paper's experiment: four sizes of message, and sets of 1, 4 and 8 queries."""

from ..data.shapes import shapes
from ..data.workload import Workload
from ..measuring import Bench, counted
from ..rig.engines import Filter, engine_with, lxml_loop, matching


def run(bench: Bench) -> None:
    for name, shape in shapes().items():
        for count in bench.size((1, 4, 8), quick=(8,)):
            workload = Workload(shape.messages, shape.queries[:count])
            engine = engine_with(query.text for query in workload.queries)
            command = Filter.over(bench.scratch / "shape.xml", workload, bench.size(50e6, quick=0))
            command.rate()  # for its memory: that of this process is mostly the benchmark's own
            bench.measure(
                f"{name}, {workload.kilobytes:.2g} KB, {counted(count)}",
                matching(engine, workload.messages, len(workload.wanted), bench.seconds(0.1)),
                lxml_loop(bench, workload),
                peak=command.peak_memory,
            )
