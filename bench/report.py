"""Formats results as Markdown, and writes them into the manual."""

import os
import platform
import re
from datetime import date
from importlib.metadata import version
from pathlib import Path

from seshat.filters.scan import SCANNER

from .figures import MEGABYTES, Findings, Row
from .measuring import BenchError
from .plot import plot


def section(findings: Findings, *, judge: bool = True) -> str:
    """Formats every row for a terminal, with its target."""
    rows = [_cells(row, judge) | {"Target": _target(row, judge)} for row in findings.rows]
    return _with_notes(_table(rows, aligned=True), findings)


def manual_section(findings: Findings) -> str:
    """Formats the figures for the manual. The targets are left out, as they only serve to catch slowdowns."""
    rows = [_cells(row, judge=True) for row in findings.rows if not row.is_detail]
    return _with_notes(_table(rows, aligned=False), findings)


def _with_notes(table: str, findings: Findings) -> str:
    return "\n\n".join(filter(None, [table, *findings.notes, _setting(findings)]))


def write_findings(page: Path, suite: str, findings: Findings) -> None:
    text = _rewritten(page.read_text(), suite, manual_section(findings))
    if findings.curves:
        picture = page.with_suffix(".svg")
        picture.write_text(plot(findings.curves))
        text = _rewritten(text, "plot", f"![Messages a second against the number of queries]({picture.name})")
    page.write_text(text)


def _rewritten(page: str, name: str, text: str) -> str:
    """Returns the page with that text between the markers of that name."""
    start, end = f"<!-- bench {name} -->\n", "<!-- end -->"
    before, found, rest = page.partition(start)
    old, closed, after = rest.partition(end)
    if not (found and closed) or "<!-- bench " in old:
        raise BenchError(f"the page lacks {start.strip()} and its {end}")
    return f"{before}{start}\n{text}\n\n{end}{after}"


def _cells(row: Row, judge: bool) -> dict[str, str]:
    winner = f", **{row.other.name} wins**" if judge and row.other and row.peer_wins else ""
    return {
        "Work": row.name.replace("|", r"\|"),
        "Median": str(row.figure),
        "Compared with": f"{row.other.name}: {row.other.figure}" if row.other else "",
        "Ratio": f"{row.judged}{winner}" if row.other else "",
        "Peak memory": MEGABYTES.show(row.peak) if row.peak else "",
        "Remark": row.remark,
    }


def _target(row: Row, judge: bool) -> str:
    verdict = (", **missed**" if row.missed else ", met") if judge else ""
    return row.target.show(row.judged.unit) + verdict if row.target else ""


def _table(rows: list[dict[str, str]], *, aligned: bool) -> str:
    if not rows:
        return ""
    widths = {
        heading: max(len(heading), *(len(row[heading]) for row in rows)) if aligned else 0
        for heading in rows[0]
        if any(row[heading] for row in rows)
    }
    head = [
        {heading: heading for heading in widths},
        {heading: "-" * (n or 3) for heading, n in widths.items()},
    ]
    lines = (" | ".join(row[heading].ljust(n) for heading, n in widths.items()) for row in head + rows)
    return "\n".join(f"| {line} |" for line in lines)


def _setting(findings: Findings) -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    hardware = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    software = [
        f"Linux {platform.release().partition('-')[0]}",
        f"Python {platform.python_version()}",
        f"seshat-broker {version('seshat-broker')} ({SCANNER} scanner)",
        *sorted(findings.versions),
    ]
    return f"<sub>{date.today()}; {hardware}, {memory / 2**30:.0f} GiB; {', '.join(software)}.</sub>"
