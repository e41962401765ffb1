"""BEGIN and START."""

from support.brokers import readings


def test_subscriptions_between_begin_and_start_replay_as_one(serve):
    broker = serve()
    first = broker.publish(readings([0]))["position"]
    broker.publish(readings(range(1, 4)))
    peer = broker.subscriber()
    for command in (
        "BEGIN",
        "SUBSCRIBE --name odd parity = odd",
        f"SUBSCRIBE --name big --from {first + 1} n > 1",
    ):
        peer.ok(command)
    broker.publish(readings([4]))
    peer.ok("PING")
    assert (peer.messages, peer.positions) == ([], [])
    peer.ok("START")
    broker.publish(readings([5]))
    assert [(message.position - first, message.names) for message in peer.receive(5)] == [
        (1, ["odd"]),
        (2, ["big"]),
        (3, ["odd", "big"]),
        (4, ["big"]),
        (5, ["odd", "big"]),
    ]


def test_a_durable_name_loses_nothing_if_start_never_comes(keeper):
    broker = keeper()
    broker.subscriber("--durable --name job *").ok("QUIT")
    broker.publish(messages := readings(range(3)))
    peer = broker.subscriber()
    for command in ("BEGIN", "SUBSCRIBE --durable --name job *", "QUIT"):
        peer.ok(command)
    assert broker.subscriber("--durable --name job *").bodies(3) == messages


def test_what_cannot_start_together_is_refused(serve):
    broker = serve()
    assert broker.subscriber("*").ask("BEGIN").startswith("-ERR exists")
    peer = broker.subscriber()
    assert peer.ask("START").startswith("-ERR not-found")
    peer.ok("BEGIN")
    peer.ok("SUBSCRIBE --from earliest *")
    assert "only one" in peer.ask("SUBSCRIBE --from earliest *")
    assert "group" in peer.ask("SUBSCRIBE --group g *")


def test_start_and_begin_are_still_fields(serve):
    broker = serve()
    peer = broker.subscriber()
    for query in ("start > 1", "begin IN (1, 2)"):
        peer.ok(query)
    broker.publish(messages := [b"<start>2</start>", b"<begin>2</begin>"])
    assert peer.bodies(2) == messages
