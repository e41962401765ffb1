"""`filter --split` on one huge document."""

from dataclasses import replace

from ..data.quotes import selective
from ..data.workload import NAMESPACE
from ..figures import MEGABYTES, Target
from ..measuring import Bench, Side
from ..rig.engines import Filter

HEAD = f'<?xml version="1.0"?>\n<Quotes xmlns="{NAMESPACE}">\n'.encode()


def run(bench: Bench) -> None:
    size, workload = bench.size(2e9, quick=3e6), selective()
    records = Filter.over(bench.scratch / "records.xml", workload, size)
    document = Filter.over(bench.scratch / "document.xml", workload, size, HEAD, b"</Quotes>\n")
    split = replace(document, options=("--split=Quote",))
    name = f"A document of {size / 1e9:g} GB"
    bench.measure(name, split.rate, Side("one to a line", records.rate), target=Target(least=0.5))
    bench.record("Its peak memory", split.peak, MEGABYTES, Target(most=100e6))
