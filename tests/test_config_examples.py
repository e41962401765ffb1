"""The files in config/ load, and those that need no container do what their comments say."""

import shutil
from pathlib import Path

import pytest

from seshat.broker.config import load
from support.access import Authority, token_of
from support.brokers import Relay, wait_for
from support.programs import cli

CONFIG = Path(__file__).parent.parent / "config"
EXAMPLES = sorted(str(file.relative_to(CONFIG)) for file in CONFIG.rglob("*.toml"))
TOKENS = {f"{user.upper()}_TOKEN": token_of(user) for user in ("feeder", "analyst", "edge", "operator")}
QUOTES = [f"<Quote><Sector>SEC{n}</Sector></Quote>".encode() for n in (1, 0)]


def copy_of(example, folder):
    """Without what a reader who tried the example has left there."""
    leftovers = shutil.ignore_patterns("refused.xml", "*.pem", "*.key")
    return shutil.copytree(CONFIG / example, folder / example, ignore=leftovers)


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_loads_and_is_in_the_manual(example):
    config = load(CONFIG / example, {}, {})
    assert config.listen.is_loopback or example.startswith(("tree/", "cluster/"))
    assert f"config/{Path(example).parent}/" in (CONFIG.parent / "docs/guides/docker.md").read_text()


@pytest.mark.parametrize(
    ("root", "child"), [("policy/server", "policy/node"), ("secure/root", "secure/edge")]
)
def test_a_child_dials_where_its_root_listens(root, child):
    root, child = (load(CONFIG / f"{name}.toml", {}, {}) for name in (root, child))
    assert str(child.parent[0]) == str(root.listen) != str(child.listen)


def test_a_node_admits_its_own_sound_policies_and_tells_the_server_nothing(serve, tmp_path):
    folder = copy_of("policy", tmp_path)
    policies = (folder / "policies.xml").read_bytes().splitlines()
    server = serve("--config", folder / "server.toml")
    with Relay(server.port) as relay:
        node = serve("--config", folder / "node.toml", "--parent", relay.address).connected()
        enforcer = node.subscriber("EXISTS policy/rule")
        assert cli("publish", "--broker", server.address, folder / "policies.xml").returncode == 0
        assert enforcer.bodies(2) == [policies[0], policies[-1]]
        wait_for(lambda: (folder / "refused.xml").read_bytes().splitlines() == policies[1:-1])
    assert relay.upward
    assert not [word for word in (b"rule", b"/srv") if word in relay.upward]


class TestUsersAndTls:
    @pytest.fixture(autouse=True)
    def start_root(self, serve, tmp_path):
        self.folder = copy_of("secure", tmp_path)
        self.authority = Authority(self.folder)
        shutil.copy(self.authority.issue("root"), self.folder / "root.key")
        self.root = serve("--config", self.folder / "root.toml", env=TOKENS)

    def run_as(self, user, *args):
        target = ("--broker", self.root.address, "--tls-ca", self.authority.file, "--user", user)
        return cli(*args, *target, stdin=b"\n".join(QUOTES), env={"SESHAT_TOKEN": token_of(user)})

    def test_the_analyst_gets_one_sector_and_the_edge_every_quote(self, serve):
        edge = serve("--config", self.folder / "edge.toml", "--parent", self.root.address, env=TOKENS)
        local = edge.connected().subscriber("*")
        assert self.run_as("feeder", "publish", "--topic", "quotes").returncode == 0
        assert local.bodies(2) == QUOTES
        first = self.run_as("analyst", "subscribe", "*", "--from", "earliest", "--count", 1)
        assert first.stdout.splitlines() == QUOTES[1:]
        assert b"edge" in self.run_as("operator", "status").stdout

    def test_nobody_may_do_more(self):
        for user, command in [("analyst", "publish --topic quotes"), ("feeder", "subscribe *")]:
            assert b"denied" in self.run_as(user, *command.split()).stderr
        assert self.authority.connect(self.root).ask("SUBSCRIBE *").startswith("-ERR denied")
        assert b"TLS" in cli("status", "--broker", self.root.address).stderr
