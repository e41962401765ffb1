import asyncio

import pytest

from seshat.broker.config import make_config
from seshat.broker.destinations import make_destination
from seshat.broker.destinations.base import RefusedError
from support.receivers import SECRET


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Makes a destination, as a function that sends to it and says what became of that."""
    monkeypatch.setenv("SECRET", SECRET)

    def make(url=None, **keys):
        config = make_config({"destinations": {"ops": {"url": url, **keys}}}, tmp_path)
        destination, endpoint = make_destination("ops", config.destinations["ops"])

        async def send(matches):
            try:
                await destination.send(matches)
            except Exception as error:
                return (
                    f"{'refused' if isinstance(error, RefusedError) else 'failed'}: {endpoint.reason(error)}"
                )
            finally:
                await destination.close()
            return "sent"

        return lambda *matches: asyncio.run(send(matches))

    return make
