import re
from pathlib import Path

from support.stomp import Stomp

MANUAL = (Path(__file__).parents[4] / "docs/reference/stomp.md").read_text()


def test_the_example_runs(broker, capsys):
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1].replace("61613", str(broker.stomp_port)), {})
    assert capsys.readouterr().out.startswith("<Quote><Symbol>TDDD")


def test_every_rewritten_selector_matches_the_order_and_nothing_else(broker):
    order = re.search(r"```xml\n(.*)\n", MANUAL)[1].encode()
    table = MANUAL.partition("| Here |")[2].partition("\n\n")[0]
    selectors = [row[1] for row in re.findall(r"\| (`+) ?([^|]*?) ?\1 \|$", table, re.MULTILINE)]
    assert len(selectors) == 6
    client = Stomp(broker).connect()
    for number, selector in enumerate(selectors):
        client.subscribe(number, "orders", selector=selector)
    broker.publish([b"<Order/>", order], "orders")
    assert client.bodies(6) == [order] * 6
