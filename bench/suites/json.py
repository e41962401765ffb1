"""JSON: `filter` beside jq, the scanner beside simdjson, and a broker beside NATS."""

import shutil
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version

import simdjson

from seshat.filters.batch import Batch
from seshat.filters.framing import JsonFramer
from seshat.filters.index import Index
from seshat.filters.syntax import parse

from ..data.objects import JsonWorkload, events, shapes
from ..data.workload import lines
from ..figures import Target, Unit
from ..measuring import Bench, Side, expect, repeated, timed
from ..rig.engines import Filter
from ..rig.load import filtering
from ..rig.peers import leave_out, nats
from ..rig.servers import seshat
from ..rig.wires import nats_route, route

BYTE_RATE = Unit(" MB/s", 1e6, more_is_better=True)


def run(bench: Bench) -> None:
    for number, (name, workload) in enumerate(shapes().items()):
        name = f"{name}, {workload.kilobytes:.2f} KB"
        written = Filter.over(bench.scratch / "objects.json", workload, bench.size(6e8, quick=1))
        command, jq = replace(written, options=("--format=json",)), _jq(bench, workload)
        target = Target(least=10 if number else 15)
        bench.measure(f"{name}, `filter`", command.rate, jq, target=jq and target, peak=command.peak_memory)
        _scan(bench, f"{name}, in memory", workload)
    _broker(bench, events())


def _jq(bench: Bench, workload: JsonWorkload) -> Side | None:
    if not shutil.which("jq"):
        leave_out(bench, "jq")
        return None
    bench.findings.versions.add(
        subprocess.check_output(["jq", "--version"], text=True).strip().replace("-", " ")
    )
    small = Filter.over(bench.scratch / "few.json", workload, bench.size(1.5e7, quick=1))

    def work() -> None:
        printed = subprocess.check_output(["jq", f"{workload.program} | 1", small.path])
        expect("jq's matches", printed.count(b"1"), len(workload.wanted) * small.copies)

    return Side("jq", lambda: len(workload.messages) * small.copies / timed(work), is_peer=True)


def _scan(bench: Bench, name: str, workload: JsonWorkload) -> None:
    """Frames, checks and matches the messages. simdjson gets them as one array, and only parses that."""
    index, parser, seconds = Index(), simdjson.Parser(), bench.seconds(0.1)
    index.add(parse(workload.queries[0].text))
    data, array, framer = (
        lines(workload.messages),
        b"[%b]" % b",".join(workload.messages),
        JsonFramer(index.names),
    )

    def ours() -> int:
        framer.feed(data)
        batches = [event for event in iter(framer.next_event, None) if isinstance(event, Batch)]
        expect("matches", sum(len(index.select_any(batch)) for batch in batches), len(workload.wanted))
        return len(data)

    def theirs() -> int:
        parsed = parser.parse(array)
        expect("simdjson's items", isinstance(parsed, simdjson.Array) and len(parsed), len(workload.messages))
        return len(array)

    bench.findings.versions.add(f"pysimdjson {version('pysimdjson')}")
    peer = Side("simdjson", repeated(theirs, seconds), is_peer=True)
    bench.measure(name, repeated(ours, seconds), peer, unit=BYTE_RATE)


def _broker(bench: Bench, workload: JsonWorkload) -> None:
    seconds, query = bench.seconds(0.4), workload.queries[0].text
    with seshat(bench) as ours, nats(bench) as theirs, ExitStack() as stack:
        peer = None
        if theirs is not None:
            by_subject = nats_route(stack, theirs.port, theirs.port, [b"ok"])
            peer = Side("NATS", filtering(by_subject, workload, seconds), is_peer=True)
        rate = filtering(route(stack, ours.port, ours.port, [query]), workload, seconds)
        target = Target(least=0.7) if peer else None
        bench.measure("Sensor events, through a broker", rate, peer, target=target, peak=ours.peak_memory)
