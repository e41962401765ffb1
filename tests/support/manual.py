"""Follows a page of the manual as a reader would, but on free ports."""

import doctest
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from .brokers import HOST, free_port, wait_for

DOCS = Path(__file__).parents[2] / "docs"

BLOCK = re.compile(
    r"(?:Save \w+ as\s`(?P<file>[^`]+)`[^`]*)?^```(?P<kind>\w*)\n(?P<text>.*?)^```", re.S | re.M
)
STEP = re.compile(r"^\$ (.*\n(?:  .*\n)*)((?:[^$].*\n)*)", re.MULTILINE)  # a command, and what it prints
CLIENT = re.compile(
    r"seshat-broker (publish|subscribe|current|work|matches|(queries|groups|destinations) \w+)"
)
KEEPS_RUNNING = re.compile(r"&$|seshat-broker serve|--current|--rate", re.MULTILINE)


def fits(shown, printed):
    """Says whether the output is what the page shows, where `...` stands for any text."""
    return doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)


class Reader:
    """Saves the files that a page says to save, and runs the commands of its `console` blocks."""

    def __init__(self, folder):
        self.folder = shutil.copytree(DOCS / "samples", folder)
        self.ports = {usual: free_port() for usual in (7374, 7375, 8000)}
        self.replacements = {str(usual): str(port) for usual, port in self.ports.items()}
        self._running = {}  # the output file of each command that keeps running

    def text(self, page, heading=None):
        """Returns a page, or one of its sections, with this reader's addresses in it."""
        text = (DOCS / page).read_text()
        if heading:
            text = text.split(f"\n## {heading}\n")[1].partition("\n## ")[0]
        return re.sub("|".join(map(re.escape, self.replacements)), lambda m: self.replacements[m[0]], text)

    def follow(self, page, *headings):
        """Works through these sections. A `text` block is further output of the latest running command."""
        for heading in headings:
            blocks = list(BLOCK.finditer(self.text(page, heading)))
            assert blocks, heading
            for block in blocks:
                if block["file"]:
                    (self.folder / block["file"]).parent.mkdir(exist_ok=True)
                    (self.folder / block["file"]).write_text(block["text"])
                elif block["kind"] == "console":
                    for command, shown in STEP.findall(block["text"]):
                        self.run(command, shown)
                elif block["kind"] == "text":
                    self._await_output("..." + block["text"])

    def run(self, command, shown=""):
        address = f"{HOST}:{self.ports[7374]}"
        command = CLIENT.sub(rf"\g<0> --broker {address}", command)
        command = command.replace("seshat-broker serve", f"seshat-broker serve --listen {address}")
        if KEEPS_RUNNING.search(command):
            self._start(command, shown)
        elif shown:  # it may take the broker a moment to get there
            wait_for(lambda: fits(shown, self._finish(command).stdout))
        else:
            done = self._finish(command)
            assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

    def close(self):
        for shell in self._running:
            os.killpg(shell.pid, signal.SIGKILL)
            shell.wait()

    def _finish(self, command):
        return subprocess.run(
            command, shell=True, cwd=self.folder, capture_output=True, text=True, timeout=100
        )

    def _start(self, command, shown):
        file = self.folder.parent / f"output-{len(self._running)}"
        with file.open("w") as output:
            shell = subprocess.Popen(
                f"{command}\nwait", shell=True, cwd=self.folder, stdout=output, start_new_session=True
            )
        self._running[shell] = file
        if "seshat-broker serve" in command:
            wait_for(lambda: _listens(self.ports[7374]))
        elif "http.server" in command:
            wait_for(lambda: _listens(self.ports[8000]))
        elif shown:
            self._await_output(shown)

    def _await_output(self, shown):
        *_, file = self._running.values()
        wait_for(lambda: fits(shown, file.read_text()))


def _listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex((HOST, port))
