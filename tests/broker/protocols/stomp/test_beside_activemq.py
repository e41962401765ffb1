"""The same stomp.py program gets the same deliveries from this broker as from ActiveMQ."""

import queue
from collections import defaultdict

import pytest
import stomp

from support.brokers import HOST, TIMEOUT

pytestmark = pytest.mark.slow

SENT = [
    {
        "region": "EU",
        "size": "9",
        "urgent": "true",
        "type": "order",
        "priority": "7",
        "correlation-id": "c-1",
    },
    {"region": "US", "size": "11", "urgent": "false", "type": "refund", "priority": "2", "price": "1.5"},
    {"region": "eu", "size": "100", "note": "it's 50% off: a\\b", "priority": "4", "price": "20.25"},
    {"note": "größer", "correlation-id": "c-2", "priority": "9"},
]
SELECTORS = [
    *(
        "region = 'EU'",
        "region <> 'EU'",
        "NOT (region = 'EU')",
        "region IN ('EU', 'US')",
        "region NOT IN ('EU')",
    ),
    *(
        "region IS NULL",
        "note IS NOT NULL",
        "region LIKE '_U'",
        "note LIKE '%50#%%' ESCAPE '#'",
        "note = 'größer'",
    ),
    *("note LIKE 'it''s%'", "size > 10", "size = 9", "size BETWEEN 10 AND 100", "size NOT BETWEEN 10 AND 50"),
    *("price >= 1.5 AND price < 20.0", "urgent = TRUE", "urgent = FALSE", "region = 'US' OR NOT (size > 50)"),
    *("JMSType = 'order'", "JMSCorrelationID LIKE 'c-%'", "JMSPriority > 4", "JMSType IS NULL AND size > 1"),
    "absent = 1 OR size = 100",
]


def deliveries(kind, port, topic):
    """Returns what each selector gets: the bodies, and the headers that were sent with them."""
    connection, listener, frames = kind([(HOST, port)]), stomp.ConnectionListener(), queue.Queue()
    listener.on_message = listener.on_receipt = listener.on_error = frames.put
    connection.set_listener("frames", listener)
    connection.connect(wait=True)
    for selector in SELECTORS:
        connection.subscribe(
            topic, selector, headers={"selector": f"({selector}) OR last = 'yes'"}, receipt="r"
        )
        assert frames.get(timeout=TIMEOUT).cmd == "RECEIPT", selector
    for number, headers in enumerate([*SENT, {"last": "yes"}]):
        connection.send(topic, f'{{"n": {number}}}', headers=headers)
    found, waiting, names = defaultdict(list), set(SELECTORS), {name for headers in SENT for name in headers}
    while waiting:
        frame = frames.get(timeout=TIMEOUT)
        if "last" in frame.headers:
            waiting.remove(frame.headers["subscription"])
        else:
            found[frame.headers["subscription"]].append(
                (frame.body, {name: frame.headers.get(name) for name in names})
            )
    connection.disconnect()
    return found


@pytest.mark.parametrize("kind", [stomp.Connection11, stomp.Connection12])
def test_selectors_on_headers_deliver_what_activemqs_do(broker, activemq, kind):
    topic = f"/topic/selectors.{kind.__name__}"
    theirs = deliveries(kind, activemq.stomp_port, topic)
    assert [selector for selector in SELECTORS if not 0 < len(theirs[selector]) < len(SENT)] == []
    assert deliveries(kind, broker.stomp_port, topic) == theirs
