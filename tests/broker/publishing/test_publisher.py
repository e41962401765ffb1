import pytest

from seshat.broker.access.grants import UNLIMITED
from seshat.broker.common.errors import BrokerError
from seshat.broker.config import Limits
from seshat.broker.log import StorageError
from seshat.broker.publishing.publisher import Intake, Publisher
from seshat.filters.batch import Batch
from support.brokers import readings
from support.logs import in_loop
from support.routing import root_router


@in_loop
async def test_a_batch_that_was_not_stored_fails_the_next_sync_though_a_later_one_was():
    router = root_router()
    publisher = Publisher(Intake(router, Limits()), UNLIMITED, print)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            router.upstream.log, "append", lambda _, since, then: then(StorageError("the disk is full"))
        )
        publisher.publish("t", Batch.of(readings([1, 2])))
    publisher.publish("t", Batch.of(readings([3])))
    with pytest.raises(BrokerError, match="the disk is full"):
        await publisher.sync()
    assert (await publisher.sync()).accepted == 1
