"""The command `scripts/bench`."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from .figures import Findings
from .measuring import BenchError
from .report import section, write_findings
from .suites import SUITES, USUAL, run

PROJECT = Path(__file__).parent.parent
PAGE = PROJECT / "docs/reference/performance.md"


@click.command(epilog=f"Suites: {', '.join(SUITES)}.")
@click.option("--quick", is_flag=True, help="Tiny sizes: counts are checked, but the figures mean nothing.")
@click.option("--write", is_flag=True, help="Put the tables and the plot into docs/reference/performance.md.")
@click.argument("suites", nargs=-1, type=click.Choice(SUITES), metavar="[SUITE]...")
def main(quick: bool, write: bool, suites: tuple[str, ...]) -> None:
    """Run these suites, or all but the soak. Exit 1 if a target is missed, and 2 if a suite goes wrong."""
    if quick and write:
        raise click.UsageError("the figures of --quick are not fit to --write")
    status = 0
    for suite in suites or USUAL:
        click.echo(f"## {suite}\n")
        start = time.monotonic()
        try:
            findings = _run_apart(suite, quick)
            click.echo(section(findings, judge=not quick) + "\n")
            if write:
                write_findings(PAGE, suite, findings)
        except (BenchError, OSError) as error:
            click.echo(f"{suite} went wrong: {error}\n", err=True)
            status = 2
            continue
        click.echo(f"{suite} took {time.monotonic() - start:.0f} s\n", err=True)
        if not quick and any(row.missed for row in findings.rows):
            status = max(status, 1)
    raise SystemExit(status)


def _run_apart(suite: str, quick: bool) -> Findings:
    """Runs a suite in a process of its own, so that it does not inherit the heap of another."""
    (PROJECT / "build").mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=PROJECT / "build") as scratch,  # /tmp is often no disk
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(run, suite, quick, Path(scratch)).result()


if __name__ == "__main__":
    main(prog_name="scripts/bench")
