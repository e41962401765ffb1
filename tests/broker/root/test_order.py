import pytest

from seshat.broker.access.grants import UNLIMITED
from seshat.broker.log import OvertakenError
from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope
from support.brokers import readings
from support.routing import Reader, root_router


def test_a_group_that_loses_to_another_root_keeps_its_order_and_its_place():
    def submit(number):
        router.publish(Envelope("t", Batch.of(readings([number]))), UNLIMITED, lambda _: None)

    router, appends = root_router(), []
    root, reader = router.upstream, Reader(router)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(root.log, "append", lambda _, since, then: appends.append(then))
        root.pause()
        submit(1), submit(2), submit(3)
        root.resume()
        router.scheduler.run(0)
        submit(4)
    (finish,) = appends
    finish(OvertakenError())
    router.scheduler.run(0)
    assert reader.bodies == readings([1, 2, 3, 4])
