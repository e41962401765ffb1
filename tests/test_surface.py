"""Holds the product to surface.txt, which lists what is promised for good, one `KIND NAME` a line."""

import inspect
import json
import re
from http.client import HTTPConnection
from importlib import import_module
from pathlib import Path

import click
import msgspec
import pytest

from seshat.broker import destinations, sources
from seshat.broker.calls.calls import CALLS
from seshat.broker.cli.main import commands
from seshat.broker.config import Config
from seshat.broker.config.loading import PLAIN_KEYS, headings, keys_of
from seshat.broker.input.options import FORMATS
from seshat.broker.protocols.line.commands import COMMANDS
from seshat.filters.operators.registry import OPERATORS
from support import saved
from support.brokers import HOST, brokers, free_port, readings, wait_for

PROJECT = Path(__file__).parents[1]
LINES = Path(__file__).with_name("surface.txt").read_text().splitlines()
# The methods behind `with`, `for`, `in`, `len` and `[]`.
PROTOCOLS = [f"__{name}__" for name in ("enter", "aenter", "iter", "aiter", "contains", "len", "getitem")]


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


def members_of(exported):
    """Yields the public attributes of a class, with those that it inherits or that an error is given."""
    for base in exported.__mro__:
        if base.__module__.startswith(("seshat.", "collections.abc")):
            names = {*vars(base), *inspect.get_annotations(base)}
            yield from (name for name in names if not name.startswith("_") or name in PROTOCOLS)
    if issubclass(exported, Exception) and inspect.isfunction(exported.__init__):
        yield from vars(exported(*(1 for _ in inspect.signature(exported).parameters)))


def python_names():
    for package in ("seshat.filters", "seshat.overlay", "seshat.broker"):
        module = import_module(package)
        for name in module.__all__:
            exported, path = getattr(module, name), f"{package}.{name}"
            yield path
            made_by_a_client = name.endswith(("Subscription", "View"))
            if inspect.isfunction(exported.__init__) and not made_by_a_client:
                yield from with_parameters(path, exported.__init__)
            for member in members_of(exported):
                yield f"{path}.{member}"
                if inspect.isfunction(method := getattr(exported, member, None)) and member not in PROTOCOLS:
                    yield from with_parameters(f"{path}.{member}", method)


def command_lines(group=commands, path=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield path + name
        for option in command.params:
            if isinstance(option, click.Option):
                yield from (f"{path}{name} {flag}" for flag in (*option.opts, *option.secondary_opts))
                if isinstance(option.type, click.Choice):
                    yield from (f"{path}{name} {option.opts[-1]}={each}" for each in option.type.choices)
        if isinstance(command, click.Group):
            yield from command_lines(command, f"{path}{name} ")


def keys():
    yield from keys_of(Config)
    yield from (f"{heading} {key}" for heading, section in headings() for key in keys_of(section))


def in_source(pattern):
    files = [path for package in ("filters", "broker") for path in (PROJECT / package).rglob("*.py")]
    return {name for path in files for name in re.findall(pattern, path.read_text())}


def arguments():
    for name, (_, kind) in CALLS.items():
        yield from (f"{name} {field.encode_name}" for field in msgspec.structs.fields(kind))


LISTED = {
    "python": python_names,
    "command": command_lines,
    "key": keys,
    "variable": lambda: {key.variable for key in PLAIN_KEYS} | in_source(r'"(SESHAT_[A-Z_]+)"'),
    "verb": lambda: COMMANDS,
    "argument": arguments,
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
        config = 'data_dir = "state"\n' + saved.destinations(out="file:matches.xml")
        root = serve("--http", f"{HOST}:{ports[0]}", config=config)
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
        assert f"got `float` - at `$.{argument}`" in peer.ask(f"CALL {name} {json.dumps({argument: 1.5})}")


def test_the_keys_of_the_answers_are_those_that_were_promised(tree):
    root, child = tree
    peer = root.subscriber("--durable --name job n = 1", "--group workers n = 2")
    saved.save(peer, "first", "n = 0", to="out")
    saved.save(peer, "again", "n = 0")
    child.publish(readings([0]))
    wait_for(lambda: saved.found(peer, "first"))
    query = {"query": "n = 0"}
    given = {"check": query, "explain": query | {"message": "<n>0</n>"}}
    given |= dict.fromkeys(["queries.check", "queries.add"], query | {"name": "new"})
    keys = []
    for name in sorted(promised("call") - {"stats"}, reverse=True):  # checks `new` before it adds it
        if not name.endswith((".remove", ".drop", ".test")):
            answer = saved.call(peer, name, **given.get(name, {}))
            keys += [f"{name} {key}" for key in answer]
            keys += [f"{name} items.{key}" for item in answer.get("items", ()) for key in item]
    hold("answer", keys)


def test_the_options_of_subscribe_are_those_that_were_promised(tree):
    hold("option", re.findall(r"--[\w-]+", tree[0].connect().ask("SUBSCRIBE --x").partition("expected")[2]))


def test_the_statistics_are_those_that_were_promised(tree):
    hold("statistic", tree[0].stats())


def test_each_promised_route_is_served(tree):
    for method, path in map(str.split, promised("route")):
        assert request(tree[0], method, path)[0] in (200, 400), path


def test_each_route_is_promised():
    routes = in_source(r'\bweb\.(get|post|put|patch|delete)\(\s*"([^"]+)"') - {("get", "/console/{file}")}
    assert routes
    for method, path in routes:
        pattern = re.sub(r"\{\w+\}", "[^/]+", f"{method.upper()} {path}")
        assert any(re.fullmatch(pattern, route.partition("?")[0]) for route in promised("route")), path


def test_the_parameters_of_the_routes_are_those_that_were_promised(tree):
    names = []
    for path in ("/events", "/current"):
        expected = re.search(r"expected ([\w, ]+) \(", request(tree[0], "GET", f"{path}?nonesuch=1")[1])[1]
        names += [f"{path} {name}" for name in expected.split(", ")]
    hold("parameter", names)


def test_the_metrics_are_those_that_were_promised(tree):
    request(tree[0], "GET", "/healthz")  # so that there is a request to count
    pages = "".join(request(broker, "GET", "/metrics")[1] for broker in tree)
    hold("metric", re.findall(r"^seshat_\w+", pages, re.MULTILINE))
