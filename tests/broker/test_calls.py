import asyncio

import pytest

from seshat.broker.access.grants import Grants
from seshat.broker.calls import calls
from seshat.broker.common.errors import BrokerError
from support.logs import in_loop


@in_loop
async def test_a_user_with_too_much_in_progress_is_refused_until_it_is_done(monkeypatch):
    monkeypatch.setattr(calls, "CALLS", {})
    done, ann, bob = asyncio.Event(), Grants("ann"), Grants("bob")

    class Provider:
        @calls.call("wait")
        async def wait(self, grants, arguments):
            await done.wait()

        @calls.call("user")
        async def user(self, grants, arguments):
            return grants.user

    table = calls.Calls(Provider())
    waiting = asyncio.create_task(table.make(ann, "wait", "{}".ljust(calls.MAX_IN_PROGRESS)))
    await asyncio.sleep(0)
    with pytest.raises(BrokerError, match="calls under way"):
        await table.make(ann, "user", "{}")
    assert await table.make(bob, "user", "{}") == "bob"
    done.set()
    await waiting
    assert await table.make(ann, "user", "{}") == "ann"
