from unittest.mock import AsyncMock, Mock

import pytest

from seshat.broker import Broker
from seshat.broker.durable import Durables
from seshat.broker.groups import Groups
from seshat.broker.tree import Dialler
from support.brokers import HOST, free_port
from support.logs import in_loop, until


@in_loop
async def test_a_broker_that_is_not_running_says_so_rather_than_wait():
    broker = Broker(listen=f"{HOST}:0", parent=[f"{HOST}:{free_port()}"])
    with pytest.raises(RuntimeError, match="not running"):
        broker.reload()
    async with broker:
        pass
    with pytest.raises(RuntimeError, match="not running"):
        await broker.connected()


@in_loop
async def test_an_error_in_periodic_work_is_logged_and_stops_no_other(monkeypatch, caplog):
    monkeypatch.setattr("seshat.broker.node.TICK", 0.001)
    monkeypatch.setattr(Durables, "tick", Mock(side_effect=KeyError("a bug")))
    monkeypatch.setattr(Groups, "tick", later := Mock())
    async with Broker(listen=f"{HOST}:0"):
        await until(lambda: later.call_count > 1)
    assert "a bug" in caplog.text


@in_loop
async def test_the_failure_of_a_background_task_is_logged_at_once(monkeypatch, caplog):
    monkeypatch.setattr(Dialler, "run", AsyncMock(side_effect=KeyError("a bug")))
    async with Broker(listen=f"{HOST}:0", parent=[f"{HOST}:{free_port()}"]):
        await until(lambda: "a bug" in caplog.text)
