"""Runs the examples of docs/reference/python.md, against a broker that the test starts."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.brokers import wait_for

MANUAL = Path(__file__).parents[3] / "docs/reference/python.md"
EXAMPLES = {
    section.partition("\n")[0]: example
    for section in MANUAL.read_text().split("\n## ")
    for example in re.findall(r"```python\n(.*?)```", section, re.DOTALL)
}
CHEAP, DEAR = b"<Quote><Price>99</Price></Quote>", b"<Quote><Price>101</Price></Quote>"
PRINTED = {
    "The client": re.escape(str(DEAR)),
    "The blocking client": re.escape(str(DEAR)),
    "An embedded broker": r"\d{16}",
    "Publishing": r"1 1 \['bad-xml'\]",
    "Subscribing": re.escape(str(DEAR)),
    "Many queries": re.escape(f"('dear', 'round') {DEAR}"),
    "Groups": re.escape(f"1 {DEAR.decode()}"),
}


@pytest.mark.parametrize("heading", EXAMPLES)
def test_an_example_does_what_it_says(serve, tmp_path, heading):
    example = EXAMPLES[heading]
    if "127.0.0.1:7374" in example:
        broker = serve(*["--data-dir", tmp_path / "state"] * ("durable" in example))
        example = example.replace("127.0.0.1:7374", broker.address)
    with subprocess.Popen(
        [sys.executable, "-u", "-c", example], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            if "subscribe" in example:
                wait_for(lambda: broker.stats()["subscriptions"])
                broker.publish([CHEAP, DEAR])
            assert any(re.fullmatch(PRINTED[heading], line.strip()) for line in process.stdout)
        finally:
            process.kill()


def test_importing_the_package_for_a_command_imports_no_asyncio():
    probe = "import sys, seshat.broker.cli.main; sys.exit('asyncio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0
