from support.brokers import readings


def test_a_path_that_leads_nowhere_is_warned_of_with_where_its_name_is(serve):
    broker = serve()
    broker.publish([b"<tank id='1'><top><Pressure>4</Pressure></top></tank>", b"<pipe><Flow>2</Flow></pipe>"])
    peer = broker.subscriber("top/Pressure > 4 & /pipe/Flow > 1 & tank/@id = 1", "--name b /Pressure > 4")
    assert peer.until(lambda: peer.notices) == [
        "-WARN unknown-field name=b no recent message has /Pressure; did you mean /tank/top/Pressure?"
    ]


def test_large_messages_on_many_topics_make_no_sample_that_a_link_cannot_carry(serve):
    limits = '[limits]\nmessage_size = "2MiB"'
    root = serve(config=limits)
    child = serve("--parent", root.address, config=limits).connected()
    root.publish([b"<small/>"])
    for topic in range(24):
        root.publish(readings([topic], size=2_000_000), f"t{topic}")
    peer = child.connect()
    peer.ok("FIELDS")
    assert {item.split()[0] for item in peer.items} >= {"/small", "/reading/@parity"}
    assert "no link" not in child.log
