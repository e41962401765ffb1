"""The examples of docs/internals/extending.md work, each as one module and one registration."""

import re
import socket
import subprocess
import sys
from pathlib import Path

from support.brokers import HOST, TIMEOUT, free_port

PAGE = (Path(__file__).parents[2] / "docs/internals/extending.md").read_text()

# Runs seshat-broker with the page's modules. Each package also looks for modules in the working directory.
EXTENDED = """
from seshat.broker import destinations, sources
from seshat.broker.cli.main import main
from seshat.broker.common.kinds import Kind
from seshat.broker.input import formats
from seshat.broker.input.options import FORMATS
from seshat.filters import operators

for package in (operators, formats, sources, destinations):
    package.__path__.append(package.__name__.rpartition(".")[2])

from seshat.filters.operators.ends_with import EndsWith
from seshat.filters.operators.registry import register

register(EndsWith())
FORMATS.update({%s})
sources.KINDS.update({%s})
destinations.KINDS.update({%s})
main()
"""


def extended_program(folder):
    for section in PAGE.split("\n## ")[1:]:
        package, file = re.search(r"`[\w/]*/(\w+)/(\w+\.py)`", section).groups()
        (folder / package).mkdir()
        (folder / package / file).write_text(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1])
    return [sys.executable, "-c", EXTENDED % tuple(re.findall(r'`("\w+": .*?)`', PAGE))]


def test_a_broker_uses_the_new_source_format_operator_and_destination(tmp_path):
    program, address = extended_program(tmp_path), f"{HOST}:{free_port()}"
    with socket.create_server((HOST, 0)) as feed, socket.create_server((HOST, 0)) as receiver:
        feed.settimeout(TIMEOUT)
        receiver.settimeout(TIMEOUT)
        (tmp_path / "broker.toml").write_text(f"""
            listen = "{address}"
            data_dir = "state"
            sources = [{{ url = "greeting://{HOST}:{feed.getsockname()[1]}", format = "pairs" }}]
            destinations.out.url = "tcp://{HOST}:{receiver.getsockname()[1]}"
        """)
        with subprocess.Popen([*program, "serve", "--config", "broker.toml"], cwd=tmp_path) as broker:
            try:
                with feed.accept()[0] as source:
                    assert source.recv(100) == b"HELLO\n"
                    add = ["queries", "add", "--broker", address, "--to", "out", "programs"]
                    subprocess.run([*program, *add, "value ENDS WITH '.exe'"], cwd=tmp_path, check=True)
                    source.sendall(b"file=a.exe.txt\nfile=b.exe\n")
                    with receiver.accept()[0] as destination, destination.makefile("rb") as lines:
                        assert lines.read() == b"<pair><key>file</key><value>b.exe</value></pair>\n"
            finally:
                broker.terminate()
