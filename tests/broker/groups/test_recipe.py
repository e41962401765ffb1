"""Runs the recipe for three workers, as docs/guides/recipes.md has it."""

import os
import re
import signal
import subprocess
from pathlib import Path

from support.brokers import wait_for
from support.groups import await_counts

DOCS = Path(__file__).parents[3] / "docs"


def test_three_workers_share_one_detection_rule(keeper, tmp_path):
    broker = keeper()
    recipe = (DOCS / "guides/recipes.md").read_text().partition("three workers")[2]
    script, workers, feed = re.findall(r"```sh\n(.*?)```", recipe, re.DOTALL)[:3]
    (tmp_path / "triage.sh").write_text(script)
    (tmp_path / "triage.sh").chmod(0o755)
    (tmp_path / "events.xml").write_bytes((DOCS / "samples/events.xml").read_bytes())

    def at_our_broker(commands):
        return re.sub(
            r"seshat-broker (work|publish|groups list)", rf"\g<0> --broker {broker.address}", commands
        )

    started = at_our_broker(workers.partition("\n")[2]) + "wait"  # without the line that starts the broker
    with subprocess.Popen(["sh", "-c", started], cwd=tmp_path, start_new_session=True) as shell:
        try:
            await_counts(broker, "logons", members=3)
            listing = subprocess.check_output(at_our_broker(feed), shell=True, cwd=tmp_path, text=True)
            assert listing.splitlines()[1].split()[:2] == ["logons", "3"]
            wait_for(lambda: len(list(tmp_path.glob("cases/*.xml"))) == 2)
            await_counts(broker, "logons", waiting=0, unacknowledged=0, dead=0)
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
    assert all("<EventID>4625</EventID>" in case.read_text() for case in tmp_path.glob("cases/*.xml"))
