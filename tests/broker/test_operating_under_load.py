"""Twenty reloads, a token rotation on a link and a backup, while messages flow on every route."""

import itertools
import threading
from contextlib import closing

import pytest

from support.access import reload, signed_in, users
from support.brokers import HOST, Peer, free_port, in_thread, readings, wait_for
from support.programs import cli
from support.receivers import Hook
from support.saved import call, listed, save
from support.sources import source

ALL = {"publish": ["*"], "subscribe": ["*"], "admin": True}
RELOADS = 20
CHILD = 'parent_user = "edge"\nparent_token_file = "link-token"\n'


def settings(round, tokens, feed_port, hook):
    """Returns the root's file. Each round changes a topic, a feed, a source and a destination."""
    return "\n".join(
        [
            users(ann=ALL, **{f"passing{round}": ALL}),
            f'[users.edge]\ntoken_env = {tokens}\nlink = true\npublish = ["*"]\nsubscribe = ["*"]',
            f'[topics.root]\nunique = "@n"\nunique_for = "{round + 1}h"',
            f'[topics.other{round}]\nunique = "@field{round}"\nkey = "@key{round}"',
            f'[[feeds]]\nlisten = "{HOST}:{feed_port}"\nuser = "ann"',
            f'[[feeds]]\nlisten = "{HOST}:{free_port()}"\nuser = "ann"',
            source("file:in.xml", topic="file", interval=f"{10 + round}ms"),
            f'[destinations.hook]\nurl = "{hook.url}/{round}"',
        ]
    )


class Load:
    """Publishes numbered messages at the root, at the child and through a file, until it is stopped."""

    def __init__(self, root, child, file):
        self.sent, self._stop, self._file = [], threading.Event(), file
        self._peers = signed_in(root, "ann"), child.connect()
        for peer, topic in zip(self._peers, ("root", "child"), strict=True):
            peer.ok(f"TOPIC {topic}")
        self._thread = in_thread(self._publish)

    def _publish(self):
        numbers = itertools.count()
        with self._file.open("ab", buffering=0) as file:
            while not self._stop.wait(0.005):
                for write in (*(peer.send for peer in self._peers), file.write):
                    self.sent += (messages := readings(itertools.islice(numbers, 10)))
                    write(b"\n".join(messages) + b"\n")

    def wait_for_more(self):
        count = len(self.sent)
        wait_for(lambda: len(self.sent) > count + 100)

    def stop(self):
        self._stop.set()
        self._thread.join()


@pytest.mark.slow
def test_reloads_a_token_rotation_and_a_backup_lose_and_repeat_nothing(serve, keeper, tmp_path):
    (file := tmp_path / "in.xml").touch()
    (token := tmp_path / "link-token").write_text("old")
    port, tokens = free_port(), ["OLD"]
    with Hook() as hook:
        root = keeper(config=settings(0, tokens, port, hook), env={"OLD": "old", "NEW": "new"})
        child = serve("--parent", root.address, config=CHILD).connected()
        admin, readers = signed_in(root, "ann"), [signed_in(root, "ann", "*"), child.subscriber("*")]
        members = signed_in(root, "ann", "--group some --prefetch 65535 --ack-wait 10m n LIKE '%00'")
        save(admin, "some", "n LIKE '%00'", to="hook")
        with closing(Peer(port)) as feed:
            wait_for(lambda: any(row["protocol"] == "feed" for row in call(admin, "clients.list")["items"]))
            load = Load(root, child, file)
            for round in range(1, RELOADS + 1):
                tokens = {5: ["OLD", "NEW"], 10: ["NEW"]}.get(round, tokens)
                assert "reloaded the settings" in reload(root, settings(round, tokens, port, hook))
                if round == 7:
                    token.write_text("new")
                    reload(child, CHILD)
                if round == 15:
                    before_backup = listed(admin)["some"]["matched"]
                    assert cli("backup", tmp_path / "state", tmp_path / "copy").returncode == 0
                load.wait_for_more()
            load.stop()
            stream = readers[0].bodies(len(load.sent))
            assert sorted(stream) == sorted(load.sent)
            assert readers[1].bodies(len(stream)) == stream
            assert [feed.line().encode() for _ in stream] == stream
        some = [message for message in stream if b'00"' in message]
        wait_for(lambda: listed(admin)["some"]["delivered"] == len(some))
        assert hook.bodies == members.bodies(len(some)) == some
        assert len({post.path for post in hook.posts}) > 1
    for reader in (*readers, members):
        reader.ok("PING")
        assert (reader.messages, reader.notices) == ([], [])
    assert child.log.count("linked to a parent") == 2

    restored = serve("--data-dir", tmp_path / "copy")
    copy = restored.subscriber("--from earliest *")
    restored.publish([b"<end/>"])
    copy.until(lambda: copy.messages and copy.messages[-1].body == b"<end/>")
    kept = [message.body for message in copy.messages[:-1]]
    assert kept == stream[: len(kept)]
    assert len([message for message in kept if b'00"' in message]) >= before_backup > 0
