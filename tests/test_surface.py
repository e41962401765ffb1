"""Holds the product to surface.txt, which lists what is promised for good, one `KIND NAME` a line."""

import inspect
import json
import re
from http.client import HTTPConnection
from importlib import import_module
from pathlib import Path

import click
import pytest

from seshat.broker import destinations, sources
from seshat.broker.cli.main import commands
from seshat.broker.config import Config
from seshat.broker.config.loading import PLAIN_KEYS, headings, keys_of
from seshat.broker.input.options import FORMATS
from seshat.broker.protocols.line.commands import COMMANDS
from seshat.filters.operators.registry import OPERATORS
from support.brokers import HOST, brokers, free_port

PROJECT = Path(__file__).parents[1]
LINES = Path(__file__).with_name("surface.txt").read_text().splitlines()


def promised(kind):
    names = {line.removeprefix(f"{kind} ") for line in LINES if line.startswith(f"{kind} ")}
    assert names
    return names


def hold(kind, found):
    assert not sorted(promised(kind) - set(found)), "these were promised, and are gone"
    assert not sorted(set(found) - promised(kind)), "these are new: add them to surface.txt, or hide them"


def with_parameters(name, function):
    yield name
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name != "self" and parameter.kind is not parameter.POSITIONAL_ONLY:
            yield f"{name}({parameter.name})"


def python_names():
    for package in ("seshat.filters", "seshat.overlay", "seshat.broker"):
        module = import_module(package)
        for name in module.__all__:
            exported, path = getattr(module, name), f"{package}.{name}"
            yield path
            if inspect.isfunction(exported.__init__) and not name.endswith(
                ("Subscription", "View")
            ):  # a client makes those
                yield from with_parameters(path, exported.__init__)
            for member in {*vars(exported), *inspect.get_annotations(exported)}:
                if not member.startswith("_"):
                    yield f"{path}.{member}"
                    if inspect.isfunction(method := getattr(exported, member, None)):
                        yield from with_parameters(f"{path}.{member}", method)


def command_lines(group=commands, path=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield path + name
        for option in command.params:
            if isinstance(option, click.Option):
                yield from (f"{path}{name} {flag}" for flag in (*option.opts, *option.secondary_opts))
        if isinstance(command, click.Group):
            yield from command_lines(command, f"{path}{name} ")


def keys():
    yield from keys_of(Config)
    yield from (f"{heading} {key}" for heading, section in headings() for key in keys_of(section))


def in_source(pattern):
    files = [path for package in ("filters", "broker") for path in (PROJECT / package).rglob("*.py")]
    return {name for path in files for name in re.findall(pattern, path.read_text())}


LISTED = {
    "python": python_names,
    "command": command_lines,
    "key": keys,
    "variable": lambda: {key.variable for key in PLAIN_KEYS} | in_source(r'"(SESHAT_[A-Z_]+)"'),
    "verb": lambda: COMMANDS,
    "code": lambda: in_source(
        r'\b(?:BrokerError|Hint|goodbye|warn|warning|error)\(\s*(?:name, )?"([a-z-]+)",'
    ),
    "operator": lambda: [word for each in OPERATORS.values() for word in (*each.spellings, *each.negations)],
    "format": lambda: FORMATS,
    "source": lambda: sources.KINDS,
    "destination": lambda: destinations.KINDS,
}


@pytest.mark.parametrize("kind", LISTED)
def test_the_names_are_those_that_were_promised(kind):
    hold(kind, list(LISTED[kind]()))


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """A root and its child, each with the port of its HTTP."""
    with brokers(tmp_path_factory.mktemp("surface")) as serve:
        ports = free_port(), free_port()
        root = serve("--http", f"{HOST}:{ports[0]}")
        child = serve("--http", f"{HOST}:{ports[1]}", "--parent", root.address).connected()
        root.http, child.http = ports
        yield root, child


def request(broker, method, path):
    connection = HTTPConnection(HOST, broker.http, timeout=30)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def test_the_calls_are_those_that_were_promised(tree):
    hold("call", tree[0].connect().ask("CALL nonesuch").partition("there are ")[2].split(", "))


def test_each_promised_argument_is_known(tree):
    peer = tree[0].connect()
    for name, argument in map(str.split, promised("argument")):
        assert f"got `object` - at `$.{argument}`" in peer.ask(f"CALL {name} {json.dumps({argument: {}})}")


def test_the_statistics_are_those_that_were_promised(tree):
    hold("statistic", tree[0].stats())


def test_each_promised_route_is_served(tree):
    for method, path in map(str.split, promised("route")):
        assert request(tree[0], method, path)[0] in (200, 400), path


def test_the_metrics_are_those_that_were_promised(tree):
    request(tree[0], "GET", "/healthz")  # so that there is a request to count
    pages = "".join(request(broker, "GET", "/metrics")[1] for broker in tree)
    hold("metric", re.findall(r"^seshat_\w+", pages, re.MULTILINE))
