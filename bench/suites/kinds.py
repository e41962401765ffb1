"""Other kinds of message and query, none of which may leave the compiled scanner."""

from ..data.kinds import kinds
from ..figures import Target
from ..measuring import Bench, expect
from ..rig.engines import Filter, engine_with, lxml_loop, matching

TARGET = Target(least=8)


def run(bench: Bench) -> None:
    for name, workload in kinds().items():
        engine, lxml = engine_with(query.text for query in workload.queries), lxml_loop(bench, workload)
        alone = matching(engine, workload.messages, len(workload.wanted), bench.seconds(0.06))
        bench.measure(f"{name}, engine", alone, lxml, target=TARGET).is_detail = True
        command = Filter.over(bench.scratch / "kind.xml", workload, bench.size(600e6, quick=0))
        bench.measure(f"{name}, `filter`", command.rate, lxml, target=TARGET, peak=command.peak_memory)
        expect(f"{name}: whether filter fell back to lxml", command.loaded_lxml, False)
