import pytest

from seshat.broker import Broker
from support.brokers import HOST, free_port
from support.logs import in_loop


@in_loop
async def test_a_broker_that_is_not_running_says_so_rather_than_wait():
    broker = Broker(listen=f"{HOST}:0", parent=[f"{HOST}:{free_port()}"])
    with pytest.raises(RuntimeError, match="not running"):
        broker.reload()
    async with broker:
        pass
    with pytest.raises(RuntimeError, match="not running"):
        await broker.connected()
