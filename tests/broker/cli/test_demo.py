import contextlib
import os
import re
import signal
import socket
import subprocess

from seshat.filters.scan import SCANNER
from support.brokers import HOST, Peer, free_port, wait_for
from support.http import Web
from support.programs import cli


def test_the_query_that_the_demo_suggests_gets_its_quotes():
    command = ["seshat-broker", "demo", "--listen", f"{HOST}:{(port := free_port())}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            next(line for line in demo.stdout if line.strip() == f"nc {HOST} {port}")
            with contextlib.closing(Peer(port)) as person:
                assert person.ask(demo.stdout.readline().strip()) == "+OK 1"
                quote = person.line()
            with contextlib.closing(Peer(port)) as person:
                assert person.ask(demo.stdout.readline().strip()) == "+OK 1"
                selected = person.line()
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 0
        assert ["slower path" in line for line in demo.stderr] == [True] * (SCANNER == "lxml")
    assert "<Symbol>TDDD<" in quote
    assert float(re.search(r"<CurrentPrice>([^<]+)", quote)[1]) > 100
    assert re.fullmatch(r'{"Symbol":"ACMR","price":[\d.]+}', selected)


def test_the_demos_console_finds_a_port_shows_the_tree_and_saves_queries(tmp_path):
    command, env = ["seshat-broker", "demo", "--listen", f"{HOST}:0"], os.environ | {"TMPDIR": str(tmp_path)}
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # if it is taken already, so much the better
            stack.enter_context(socket.create_server((HOST, 7375)))
        demo = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env))
        stack.callback(demo.terminate)
        port = int(next(found[1] for line in demo.stdout if (found := re.search(r"http://.*:(\d+)/", line))))
        assert port != 7375
        web = Web(port)
        assert b"<title>" in web.get("/").body
        assert web.call("queries.add", name="all", query="*", to="archive").status == 200
        wait_for(lambda: web.call("queries.list").json["items"][0]["delivered"])
        (leaf,) = wait_for(lambda: web.call("tree").json["children"][0]["children"])
        assert leaf["name"] == "leaf"
        area = next(line for line in demo.stdout if "/#query=" in line).partition("#")[2].strip()
        inside = wait_for(lambda: web.get(f"/current?{area}").body.splitlines())
        assert len(inside) < len(web.get("/current?query=*&topic=vehicles").body.splitlines())
        wait_for(lambda: b'"key":["TDDD"]' in web.get("/current?query=CurrentPrice>0").body)
        assert list(tmp_path.iterdir())
    assert (demo.returncode, list(tmp_path.iterdir())) == (0, [])


def test_a_seed_gives_the_same_quotes_again():
    first, again, other = (cli("generate", "--count", 200, "--seed", seed).stdout for seed in (1, 1, 2))
    assert first == again != other
    assert cli("filter", "--count", "-e", "CurrentPrice > 0", stdin=first).stdout == b"200\n"


def test_the_quotes_have_the_same_fields_in_json():
    fields = ("--select", "id,Symbol,Time,CurrentPrice,Volume,DayRange/Low", "--output", "csv")
    xml, json = (
        cli("generate", "--count", 50, "--seed", 1, "--format", each).stdout for each in ("xml", "json")
    )
    tables = {cli("filter", "-e", "Change < 0", *fields, stdin=quotes).stdout for quotes in (xml, json)}
    assert json.startswith(b'{"id":1,') and len(tables) == 1 and 10 < tables.pop().count(b"\n") < 40


def test_a_closed_pipe_ends_a_command_quietly():
    with subprocess.Popen(
        ["seshat-broker", "generate", "--rate", "5000"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as generator:
        generator.stdout.readline()
        generator.stdout.close()
        assert (generator.wait(30), generator.stderr.read()) == (0, b"")
