"""The configurations in the manual, as they stand but for their addresses."""

import re
from contextlib import closing
from pathlib import Path

from support.brokers import Peer, free_port, wait_for
from support.sources import Site, Upstream, counted, everything

MANUAL = Path(__file__).parents[3] / "docs/guides/sources.md"
ALERT = b"<alert><sender>a</sender><identifier>1</identifier></alert>"
ENTRY = b"<entry><id>1</id><updated>2026-01-31</updated></entry>"


def test_every_configuration_in_the_manual_works(serve, tmp_path, authority, certified):
    blocks = re.findall(r"```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    config = "\n".join(sorted(blocks, key=lambda block: block.startswith("[")))
    (tmp_path / "their-ca.pem").write_bytes(authority.file.read_bytes())
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/app.log").write_bytes(b"<log>\n<record>\x1b</record>\n")
    page, port = (200, {}, b"<feed>%b</feed>" % (ENTRY * 2)), free_port()
    with Upstream() as one, Upstream() as two, Upstream() as sky, Site(page, context=certified()) as news:
        servers = {"one": one, "two": two, "sky": sky, "news": news}
        config = re.sub(r"(\w+)\.example(:\d+)?", lambda host: servers[host[1]].address, config)
        broker = serve(
            config=config.replace(":50000", f":{port}"), env={"SSL_CERT_FILE": str(authority.file)}
        )
        one.accept().sendall(ALERT)
        two.accept(certified()).sendall(ALERT)
        sky.accept().sendall(counted(b"<VOEvent/>"))
        assert {(message.topic, message.body) for message in everything(broker).receive(4)} == {
            ("alerts", ALERT),
            ("transients", b"<VOEvent/>"),
            ("logs", "<record>\ufffd</record>".encode()),
            ("news", ENTRY),
        }
        wait_for(lambda: broker.stats()["duplicates"] == 2)
    with closing(Peer(port)) as reader:
        wait_for(lambda: broker.stats()["subscriptions"] == 2)
        broker.publish([b"<q><Sector>SEC1</Sector></q>", b"<q><Sector>SEC0</Sector></q>"])
        assert reader.line() == "<q><Sector>SEC0</Sector></q>"
