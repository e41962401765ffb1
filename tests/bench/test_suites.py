import sys

import pytest

from bench.data.quotes import QUERY, quotes, selective
from bench.data.shapes import shapes
from bench.data.workload import Query, Workload
from bench.measuring import Bench, BenchError
from bench.rig.engines import Filter, engine_with, matching
from bench.rig.peers import nats
from bench.suites import run
from seshat.filters.scan import SCANNER
from support.programs import require

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
compiled = pytest.mark.skipif(SCANNER != "compiled", reason="lxml does the whole job")


@pytest.mark.parametrize(
    "suite",
    [
        "paper",
        "filter",
        pytest.param("kinds", marks=compiled),
        "scale",
        "text",
        pytest.param("operators", marks=pytest.mark.slow),
    ],
)
def test_an_engine_suite_runs_with_the_right_counts(suite, tmp_path):
    rows = run(suite, quick=True, scratch=tmp_path).rows
    assert any(row.other and row.judged.median > 0 for row in rows)


@pytest.mark.slow
def test_the_json_suite_finds_what_jq_and_python_do(tmp_path):
    require("jq")
    assert {row.other.name for row in run("json", quick=True, scratch=tmp_path).rows} == {
        "jq",
        "simdjson",
        "NATS",
    }


def test_the_shapes_have_the_papers_sizes():
    assert [shape.kilobytes for shape in shapes().values()] == pytest.approx([0.47, 0.57, 3.1, 54], rel=0.01)


def test_a_wrong_count_gives_no_figure(tmp_path):
    unlike = Workload(quotes(), [Query("Symbol = S001", QUERY.xpath)])
    with pytest.raises(BenchError, match="filter's count"):
        Filter.over(tmp_path / "quotes.xml", unlike, 0).rate()
    with pytest.raises(BenchError, match="messages matched"):
        matching(engine_with(["Symbol = S001"]), unlike.messages, len(unlike.wanted), 0)()


def test_a_fallback_to_lxml_is_noticed(tmp_path):
    declaration = b'<?xml version="1.0" encoding="GB18030"?>'
    foreign = [declaration + quote.replace(b"XNAS", "😀".encode("gb18030")) for quote in selective().messages]
    command = Filter.over(tmp_path / "quotes.xml", Workload(foreign, [QUERY]), 0)
    command.rate()
    assert command.loaded_lxml


def test_an_absent_peer_is_left_out_with_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *args, **options: None)
    bench = Bench(quick=True, scratch=tmp_path)
    with nats(bench) as server:
        assert server is None
    assert bench.findings.notes == ["`nats-server` is not installed, so it is left out."]
