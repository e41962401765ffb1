"""The dashboard and the alert rules in config/monitoring use only metrics that a broker has."""

import json
import re
from pathlib import Path

import pytest

from support.http import Web

FOLDER = Path(__file__).parent.parent / "config" / "monitoring"
METRIC = re.compile(r"\b(?:seshat|process)_\w+")


def expressions(name):
    text = (FOLDER / name).read_text()
    if name.endswith(".json"):
        dashboard = json.loads(text)
        targets = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
        return targets + [variable["query"] for variable in dashboard["templating"]["list"]]
    found = re.findall(r"^ +expr: (.+)", text, re.MULTILINE)
    assert len(found) == text.count("- alert:")
    return found


@pytest.mark.parametrize("name", ["dashboard.json", "alerts.yaml"])
def test_every_metric_exists_and_only_counters_are_differentiated(serve, name):
    web = Web()
    serve("--http", web.address)
    with web.open("GET", "/metrics") as response:
        exposed = set(re.findall(r"^\w+", response.read().decode(), re.MULTILINE))
    text = "\n".join(expressions(name))
    used = METRIC.findall(text)
    assert len(used) > 5
    assert set(used) <= exposed
    assert re.findall(r"\b(?:rate|increase)\((\w+)", text) == [
        each for each in used if each.endswith("_total")
    ]
