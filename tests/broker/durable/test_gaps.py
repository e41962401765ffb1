from support.brokers import readings

JOB = "--durable --name job *"


def test_a_client_that_dies_with_the_warning_unread_is_warned_again(serve, keeper):
    root = serve("--retain", "10KiB")
    child = keeper("--parent", root.address).connected()
    child.subscriber(JOB).ok("UNSUBSCRIBE job")
    for n in (1, 2):
        last = root.publish(readings([n], size=20_000))["position"]
    for _ in range(2):
        peer = child.subscriber(JOB)
        assert peer.receive(1)[0].position == last
        assert peer.warnings("gap") == [f"-WARN gap name=job from={last - 1} to={last - 1}"]
        peer.close()
    child.subscriber(JOB).ok(f"ACK job {last}")
    root.publish(readings([3]))
    peer = child.subscriber(JOB)
    assert (peer.bodies(1), peer.warnings("gap")) == (readings([3]), [])
