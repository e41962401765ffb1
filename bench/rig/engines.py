"""Matching with no sockets: the engine, the `filter` command, and the lxml loop that they replace."""

import re
import select
import subprocess
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from lxml import etree

from seshat.filters import Engine
from seshat.filters.scan import NOT_COMPILED, SCANNER

from ..data.workload import Workload, lines
from ..measuring import Bench, Measure, Side, expect, repeated
from .processes import COMMAND, ENVIRONMENT, peak_memory


def engine_with(queries: Iterable[str], *, sql: bool = False) -> Engine:
    engine = Engine()
    for query in queries:
        engine.add(query, sql=sql)
    return engine


def matching(engine: Engine, messages: list[bytes], wanted: int, seconds: float) -> Measure:
    """Measures the rate of `match_many`, which must find a match for `wanted` of the messages."""

    def step() -> int:
        expect("messages matched", len(messages) - engine.match_many(messages).count([]), wanted)
        return len(messages)

    return repeated(step, seconds)


def lxml_loop(bench: Bench, workload: Workload, name: str = "lxml") -> Side:
    messages, holds, wanted = workload.messages, workload.xpath, len(workload.wanted)

    def step() -> int:
        expect("lxml's matches", len([1 for message in messages if holds(etree.fromstring(message))]), wanted)
        return len(messages)

    bench.findings.versions.add(f"lxml {etree.__version__}")
    return Side(name, repeated(step, bench.seconds(0.1)), is_peer=True)


@dataclass
class Filter:
    """Runs the whole `filter` command, start-up included, on a file that holds copies of a workload."""

    path: Path
    workload: Workload
    copies: int
    options: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    peak: int = 0
    loaded_lxml: bool = False

    @classmethod
    def over(
        cls, path: Path, workload: Workload, size: float, head: bytes = b"", tail: bytes = b""
    ) -> "Filter":
        """Writes a file of about that size, one message to a line."""
        block = lines(workload.messages)
        copies = max(1, round(size / len(block)))
        with path.open("wb") as file:
            file.writelines([head, *[block] * copies, tail])
        return cls(path, workload, copies)

    def rate(self) -> float:
        queries = [f"--query={query.text}" for query in self.workload.queries]
        with tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            with subprocess.Popen(
                [COMMAND, "filter", "--count", *queries, *self.options, self.path],
                stdout=subprocess.PIPE,
                stderr=errors,
                env=ENVIRONMENT | self.variables | {"PYTHONPROFILEIMPORTTIME": "1"},  # names each import
            ) as process:
                # The peak in `rusage` would include the memory of this process, from before the exec.
                while process.stdout and not select.select([process.stdout], [], [], 0.02)[0]:
                    self.peak = max(self.peak, peak_memory(process.pid))
                self.peak = max(self.peak, peak_memory(process.pid))
                output = process.communicate()[0]
            elapsed = time.perf_counter() - start
            errors.seek(0)
            said = errors.read().decode()
        is_compiled = self.variables.get("SESHAT_SCANNER", SCANNER) == "compiled"
        warning = "" if is_compiled else f"seshat-broker: warning: {NOT_COMPILED}\n"
        expect("filter's complaints", re.sub(r"import time:.*\n", "", said), warning)
        expect("filter's count", output, b"%d\n" % (len(self.workload.wanted) * self.copies))
        self.loaded_lxml |= " lxml.etree\n" in said
        return len(self.workload.messages) * self.copies / elapsed

    def peak_memory(self) -> int:
        return self.peak
