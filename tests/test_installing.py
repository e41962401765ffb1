"""Installs the project outside the checkout, as users do. Each test takes a minute or so."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from support.brokers import readings
from support.programs import require

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

PROJECT = Path(__file__).parent.parent
SERVERS = ("jetstream", "kafka", "mqtt", "postgres", "stomp")  # the extras that are clients of one
QUICKLY = {"CFLAGS": "-O0"}


def run(*command, env=None, cwd=None):
    subprocess.run(list(map(str, command)), check=True, env={**os.environ, **(env or {})}, cwd=cwd)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the project's files as they are now, without anything that was built."""
    git, copy = require("git"), tmp_path_factory.mktemp("source")
    listing = [git, "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=PROJECT, text=True).split("\0"):
        if (PROJECT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, copy / name)
    run(git, "init", "-q", cwd=copy)
    run(git, "add", ".", cwd=copy)
    run(git, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "All", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built from the sdist, so that a file missing from either shows."""
    require("cc")
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source, env=QUICKLY)
    (built,) = folder.glob("*.whl")
    return built


def install(folder, *requirements, constraints=PROJECT / "constraints.txt", env=None):
    """Gives the variables under which `seshat-broker` is the installed one."""
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "-q", "-c", constraints, *requirements, env=env)
    return {"PATH": str(folder / "bin")}


def run_a_tree(serve, env):
    root = serve(env=env)
    reader = serve("--parent", root.address, env=env).connected().subscriber("n > 7")
    root.publish(readings(range(10)))
    assert reader.bodies(2) == readings([8, 9])
    return root


def test_the_wheel_has_every_module_and_runs_compiled(source, wheel, serve, tmp_path):
    packed = {name.split(".cpython")[0] for name in zipfile.ZipFile(wheel).namelist()}
    files = [path for folder in ("filters", "overlay", "broker") for path in (source / folder).rglob("*.*")]
    wanted = {
        f"seshat/{path.relative_to(source)}".removesuffix(".pyx")
        for path in files
        if path.suffix not in (".pxd", ".h")
    }
    assert wanted <= packed
    assert run_a_tree(serve, install(tmp_path / "venv", wheel)).stats()["scanner"] == "compiled"


def test_the_oldest_allowed_libraries_pass_the_tests_that_lean_on_them(source, wheel, tmp_path):
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    floors = [*project["dependencies"], *(floor for name in SERVERS for floor in extras[name])]
    oldest = tmp_path / "oldest.txt"
    oldest.write_text("\n".join(re.sub(r"(\[.*\])?>=", "==", floor) for floor in floors))
    tools = ("aiosmtpd", "hypothesis", "playwright", "pytest", "pytest-timeout", "pytest-xdist", "trustme")
    venv = tmp_path / "venv"
    install(venv, f"{wheel}[bench]", *tools, "websockets", constraints=oldest)
    parts = ("broker/cli", "broker/destinations", "broker/protocols/http", "filters/syntax", "overlay/link")
    env = {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    run(venv / "bin/pytest", "-n", 2, *(f"tests/{part}" for part in parts), env=env, cwd=source)


def test_a_git_url_installs_without_a_compiler_and_says_so(source, serve, tmp_path):
    root = run_a_tree(
        serve, install(tmp_path / "venv", f"git+file://{source}", env={"CC": "/no/such/compiler"})
    )
    assert (root.stats()["scanner"], root.log.count("slower path")) == ("lxml", 1)
