"""compose.yaml, started once. The tests that disturb it come last."""

import json
import re
import subprocess
from contextlib import closing
from http.client import HTTPConnection

import pytest

from support.brokers import HOST, TIMEOUT, readings, wait_for
from support.containers import PROJECT, Compose, Load, docker
from support.programs import require

pytestmark = [pytest.mark.docker, pytest.mark.timeout(900)]

BROKERS = ("root", "middle-a", "middle-b", "leaf-a", "leaf-b")
CONSOLE = "broker/protocols/http/console/index.html"


@pytest.fixture(scope="module")
def tree(image):
    with Compose("compose.yaml", BROKER_IMAGE=image).running() as compose:
        yield compose


def parent_of(leaf):
    parent = leaf.stats()["parent"]
    return parent["connected"] and parent["address"].removesuffix(":7374")


def test_every_broker_is_healthy_and_linked_and_open_to_loopback_alone(tree):
    for name in BROKERS:
        tree[name].healthy()

    def shape(broker):
        return {child["name"]: shape(child) for child in broker["children"]}

    root = tree.broker("root").connect()
    wanted = {"middle-a": {"leaf-a": {}}, "middle-b": {"leaf-b": {}}}
    wait_for(lambda: shape(json.loads(root.ok("CALL tree"))) == wanted)
    assert tree.published() == {(HOST, port) for port in tree.ports.values()}


def test_the_printed_netcat_line_gets_filtered_quotes(tree):
    host, port, query = wait_for(
        lambda: re.search(r"nc (\S+) (\d+) +and type +(.+)", tree["feeder"].log)
    ).groups()
    assert (host, int(port)) == (HOST, tree.ports["LEAF_A_PORT"])
    with subprocess.Popen([require("nc"), host, port], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as nc:
        try:
            nc.stdin.write(f"{query}\n".encode())
            nc.stdin.flush()
            reply, *quotes = (nc.stdout.readline().decode() for _ in range(4))
        finally:
            nc.kill()
    assert reply == "+OK 1\n"
    for quote in quotes:
        assert "<Symbol>TDDD<" in quote
        assert float(re.search("<CurrentPrice>(.*?)<", quote)[1]) > 100


def test_the_console_is_at_the_printed_address(tree):
    address = wait_for(lambda: re.search(r"console is at http://(\S+)/", tree["feeder"].log))[1]
    assert address == f"{HOST}:{tree.ports['CONSOLE_PORT']}"
    with closing(HTTPConnection(address, timeout=TIMEOUT)) as connection:
        connection.request("GET", "/")
        page = connection.getresponse()
        assert (page.status, page.read()) == (200, (PROJECT / CONSOLE).read_bytes())


def test_subscribers_miss_nothing_when_one_middle_is_killed_and_the_other_cut_off(tree):
    leaves = tree.broker("leaf-a"), tree.broker("leaf-b")
    killed, cut, network = tree["middle-a"].name, tree["middle-b"].name, f"{tree.name}_default"
    with Load(tree.broker("root"), *leaves).running() as load:
        load.flows()
        docker("kill", killed)
        load.flows()
        assert [parent_of(leaf) for leaf in leaves] == ["middle-b", "middle-b"]

        docker("network", "disconnect", network, cut)
        wait_for(lambda: not any(map(parent_of, leaves)), pause=0.2)
        docker("start", killed)
        load.flows()
        assert [parent_of(leaf) for leaf in leaves] == ["middle-a", "middle-a"]
    docker("network", "connect", "--alias", "middle-b", network, cut)


def test_the_log_outlives_the_root_and_its_container(tree):
    leaf, old = tree.broker("leaf-a"), tree["root"].name
    reader = leaf.connected().subscriber("--topic kept *")
    assert tree.broker("root").publish(readings(range(3)), topic="kept")["accepted"] == 3
    docker("rm", "--force", old)
    tree("up", "--detach", "--no-deps", "root")
    assert tree["root"].healthy().name != old
    tree.broker("root").publish(readings([3]), topic="kept")
    for peer in (reader, leaf.subscriber("--topic kept --from earliest *")):
        for message in readings(range(4)):
            assert peer.bodies(1) == [message]
    assert not reader.warnings("gap")


def test_the_feeder_comes_back_after_a_stop_of_the_root_and_all_stop_cleanly(tree):
    assert tree["root"].stop() == 0
    docker("start", tree["root"].name)
    tree["root"].healthy()
    assert tree.broker("leaf-b").subscriber("--topic quotes *").bodies(1)[0].startswith(b"<Quote")
    assert {name: tree[name].stop() for name in ("feeder", *BROKERS)} == dict.fromkeys(
        ("feeder", *BROKERS), 0
    )
