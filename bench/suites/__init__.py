"""The suites. Each is a module here with `run(bench)`, a name below, and a pair of markers in the manual."""

from importlib import import_module
from pathlib import Path

from ..figures import Findings
from ..measuring import Bench

WITHOUT_SOCKETS = ("paper", "filter", "kinds", "split", "scale", "operators")
USUAL = (
    *WITHOUT_SOCKETS,
    "text",
    "json",
    "broker",
    "delivery",
    "selectors",
    "client",
    "groups",
    "state",
    "bridges",
    "disk",
    "cluster",
    "tree",
    "costs",
)
SUITES = (*USUAL, "soak")


def run(suite: str, quick: bool, scratch: Path) -> Findings:
    bench = Bench(quick, scratch)
    import_module(f".{suite}", __name__).run(bench)
    return bench.findings
