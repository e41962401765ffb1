import asyncio

import pytest

from seshat.broker.calls import CALLS, UNDER_WAY
from seshat.broker.calls.arguments import Arguments
from seshat.broker.common.errors import BrokerError
from seshat.broker.config import make_config
from seshat.broker.node import Node


def test_a_user_with_too_much_under_way_is_refused_until_it_is_done(monkeypatch):
    done = asyncio.Event()
    monkeypatch.setitem(CALLS, "wait", (lambda *_: done.wait(), Arguments))

    async def run():
        grants = {"token_sha256": "0" * 64, "subscribe": ["*"]}
        node = Node(make_config({"users": {"ann": grants, "bob": grants}}))
        ann, bob = map(node.users.grants_of, ("ann", "bob"))
        waiting = asyncio.create_task(node.calls.make(ann, "wait", "{}".ljust(UNDER_WAY)))
        await asyncio.sleep(0)
        with pytest.raises(BrokerError, match="calls under way"):
            await node.calls.make(ann, "whoami", "{}")
        assert (await node.calls.make(bob, "whoami", "{}"))["user"] == "bob"
        done.set()
        await waiting
        assert (await node.calls.make(ann, "whoami", "{}"))["user"] == "ann"

    asyncio.run(run())
