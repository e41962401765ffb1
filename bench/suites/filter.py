"""The whole `filter` command, on one thread, on two, and without the compiled modules."""

from dataclasses import replace

from ..data.quotes import selective
from ..figures import Target
from ..measuring import Bench, Side
from ..rig.engines import Filter, lxml_loop


def run(bench: Bench) -> None:
    one = Filter.over(bench.scratch / "quotes.xml", selective(), bench.size(1e9, quick=3e6))
    two = replace(one, options=("--threads=2",))
    lxml = lxml_loop(bench, one.workload)
    bench.measure("One thread", one.rate, lxml, target=Target(least=15), peak=one.peak_memory)
    bench.measure(
        "Two threads", two.rate, Side("one", one.rate), target=Target(least=1.5), peak=two.peak_memory
    )
    plain = Filter.over(bench.scratch / "few.xml", one.workload, bench.size(5e6, quick=1))
    plain.variables["SESHAT_SCANNER"] = "lxml"
    bench.measure("Without a C compiler, on 5 MB", plain.rate, lxml, peak=plain.peak_memory)
