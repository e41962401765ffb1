from support.brokers import readings, wait_for
from support.messaging import CoreNats
from support.receivers import SECRET
from support.sources import everything, source, state_of


def test_messages_keep_their_subject_and_headers_and_the_source_outlives_a_restart(serve, tmp_path):
    with CoreNats(tmp_path).start() as server:
        broker = serve(config=source(f"nats://{server.address}/feed.>"))
        state_of(broker, state="up")
        server.publish("feed.a", [b"<cut", *readings(range(3000))])
        state_of(broker, accepted=3000, rejected=1)
        server.kill()
        state_of(broker, state="down")
        server.start()
        state_of(broker, state="up")
        server.publish("feed.b", [b"<b/>"], b"NATS/1.0\r\nregion: EU\r\nnats-subject: forged\r\n\r\n")
        assert everything(broker).bodies(3001) == [*readings(range(3000)), b"<b/>"]
        assert broker.subscriber("--from earliest ^nats-subject = feed.b & ^region = EU").bodies(1) == [
            b"<b/>"
        ]


def test_the_members_of_a_group_share_the_messages(serve, tmp_path):
    with CoreNats(tmp_path).start() as server:
        brokers = [serve(config=source(f"nats://{server.address}/feed", group="trees")) for _ in range(2)]
        for broker in brokers:
            state_of(broker, state="up")
        server.publish("feed", readings(range(200)))
        wait_for(lambda: sum(state_of(broker)["accepted"] for broker in brokers) >= 200)
    assert all(0 < state_of(broker)["accepted"] < 200 for broker in brokers)


def test_it_signs_in_over_tls_and_says_what_is_refused(serve, tmp_path, authority):
    pem = authority.issue("nats")
    config = f"""
        tls {{ cert_file: "{pem}", key_file: "{pem}" }}
        authorization {{
            users = [{{ user: ann, password: "{SECRET}", permissions: {{ subscribe: feed }} }}]
        }}
    """
    with CoreNats(tmp_path, config).start() as server:
        url, keys = f"nats://ann@{server.address}", {"ca": authority.file, "password_env": "RIGHT"}
        config = source(f"{url}/feed", **keys) + source(f"{url}/other", **keys)
        config += source(f"{url}/feed", **keys | {"password_env": "WRONG"}) + source(
            f"{url}/feed", password_env="RIGHT"
        )
        broker = serve(config=config, env={"RIGHT": SECRET, "WRONG": "wrong-secret"})
        state_of(broker, state="up")
        reasons = [state_of(broker, number, state="down")["reason"].lower() for number in (1, 2, 3)]
    for cause, reason in zip(
        ["permissions violation", "authorization violation", "certificate"], reasons, strict=True
    ):
        assert cause in reason
    assert "secret" not in broker.log
