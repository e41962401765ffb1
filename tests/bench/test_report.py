import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from lxml import etree

from bench.__main__ import PAGE, main
from bench.figures import MICROSECONDS, RATE, Figure, Findings, Other, Row, Target
from bench.measuring import BenchError
from bench.report import manual_section, section, write_findings
from bench.suites import SUITES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")


def cells(row):
    return [cell.strip() for cell in section(Findings([row])).splitlines()[2].strip("|").split("|")]


def beside_nats(unit, ours, theirs, target):
    return Row("Work", Figure(unit, ours), Other("NATS", Figure(unit, theirs), is_peer=True), target)


def test_a_row_shows_medians_their_spread_and_the_ratio_of_pairs():
    row = beside_nats(RATE, [900, 1234, 1500], [100, 617, 500], Target(least=3))
    assert cells(row) == ["Work", "1,230/s ±24%", "NATS: 500/s ±52%", "3.00× ±117%", "≥ 3×, met"]


def test_a_row_says_where_a_target_is_missed_and_where_a_peer_wins():
    assert cells(beside_nats(RATE, [1], [2], Target(least=0.6)))[-2:] == [
        "0.500×, **NATS wins**",
        "≥ 0.6×, **missed**",
    ]
    assert cells(beside_nats(MICROSECONDS, [2], [1], Target(most=3)))[-2:] == [
        "2.00×, **NATS wins**",
        "≤ 3×, met",
    ]
    assert cells(beside_nats(MICROSECONDS, [1], [2], Target(most=3)))[-2:] == ["0.500×", "≤ 3×, met"]


def test_the_manual_says_where_a_peer_wins_but_has_no_targets_and_no_details():
    detail = Row("Detail", Figure(RATE, [1]), is_detail=True)
    findings = Findings([beside_nats(RATE, [1], [2], Target(least=0.6)), detail])
    assert manual_section(findings).partition("\n\n")[0].splitlines() == [
        "| Work | Median | Compared with | Ratio |",
        "| --- | --- | --- | --- |",
        "| Work | 1.00/s | NATS: 2.00/s | 0.500×, **NATS wins** |",
    ]
    assert "Detail" in section(findings)


def test_writing_replaces_only_that_suites_table(tmp_path):
    page = tmp_path / "page.md"
    other = "<!-- end -->\nText\n<!-- bench b -->\nkept\n<!-- end -->\n"
    page.write_text(f"Head\n<!-- bench a -->\nstale\n{other}")
    findings = Findings([Row("Fresh", Figure(RATE, [1]))])
    write_findings(page, "a", findings)
    assert page.read_text() == f"Head\n<!-- bench a -->\n\n{manual_section(findings)}\n\n{other}"


def test_a_page_that_lost_a_marker_is_left_alone(tmp_path):
    page, text = tmp_path / "page.md", "<!-- bench a -->\nText\n<!-- bench b -->\n<!-- end -->\n"
    page.write_text(text)
    with pytest.raises(BenchError, match="lacks"):
        write_findings(page, "a", Findings())
    assert page.read_text() == text


def test_the_manual_has_a_place_for_every_suite_and_the_plot(tmp_path):
    page = tmp_path / PAGE.name
    page.write_text(PAGE.read_text())
    for suite in SUITES:
        write_findings(page, suite, Findings(notes=[f"of {suite}."], curves={"a < b": {1: 1e6, 1000: 50}}))
    assert all(f"of {suite}." in page.read_text() for suite in SUITES)
    assert "(performance.svg)" in page.read_text()
    assert len(etree.parse(Path(tmp_path, "performance.svg")).findall("{*}circle")) == 2


def test_quick_figures_are_never_written():
    result = CliRunner().invoke(main, ["--quick", "--write", "filter"])
    assert result.exit_code == 2
    assert "not fit to --write" in result.output
