"""Installs the project outside the checkout, as users do.

The wheel and the fresh clone each compile every module, which takes minutes. With ccache on the PATH, as in
.ci/run, they reuse what the checkout's own build has compiled.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path

import pytest

from seshat.filters.scan import NOT_COMPILED
from support.brokers import HOST, Endpoint, free_port, readings
from support.compiled import FOLDERS, compiled_sources
from support.programs import cli, require

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

PROJECT = Path(__file__).parent.parent
SERVERS = ("jetstream", "kafka", "mqtt", "postgres", "stomp")  # the extras that are clients of one
NO_COMPILER = {"CC": "/no/such/compiler"}
SETTINGS = tomllib.loads((PROJECT / "pyproject.toml").read_text())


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
    """The repaired wheel. It is built from the sdist, so that a file missing from either shows."""
    require("cc")
    folder = tmp_path_factory.mktemp("wheelhouse")
    run(source / "scripts/wheel", folder, env={"PYTHON": sys.executable})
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


def filter_readings(env):
    done = cli("filter", "-e", "n > 7", stdin=b"\n".join(readings(range(10))), env=env)
    assert (done.returncode, done.stdout.splitlines()) == (0, readings([8, 9]))
    return done.stderr.decode()


def test_the_wheel_is_for_manylinux_and_has_every_module(source, wheel):
    assert wheel.name.startswith(f"seshat_broker-{SETTINGS['project']['version']}-cp3")
    assert "manylinux" in wheel.name
    packed = {name.removeprefix("seshat/") for name in zipfile.ZipFile(wheel).namelist()}
    files = [path.relative_to(source) for folder in FOLDERS for path in (source / folder).rglob("*.*")]
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    wanted = [path for path in files if path.suffix not in (".pyx", ".pxd", ".h")]
    wanted += [path.relative_to(PROJECT).with_suffix(suffix) for path in compiled_sources()]
    assert set(map(str, wanted)) <= packed


def test_the_wheel_installs_and_runs_compiled_with_no_compiler_on_the_path(wheel, serve, tmp_path):
    env = install(tmp_path / "venv", wheel, env={"PATH": str(tmp_path / "venv/bin")})
    assert not any(shutil.which(compiler, path=env["PATH"]) for compiler in ("cc", "gcc", "clang"))
    root = run_a_tree(serve, env)
    assert (root.stats()["scanner"], NOT_COMPILED in root.log, filter_readings(env)) == (
        "compiled",
        False,
        "",
    )
    assert SETTINGS["project"]["version"] == root.stats()["version"]
    for command in SETTINGS["tool"]["cibuildwheel"]["test-command"]:
        run("/bin/sh", "-c", command, env=env, cwd=tmp_path)


def test_the_oldest_allowed_libraries_pass_the_tests_that_lean_on_them(source, wheel, tmp_path):
    project = SETTINGS["project"]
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
    env = install(tmp_path / "venv", f"git+file://{source}", env=NO_COMPILER)
    root = run_a_tree(serve, env)
    assert (root.stats()["scanner"], root.log.count(NOT_COMPILED)) == ("lxml", 1)
    assert filter_readings(env).count(NOT_COMPILED) == 1


def test_a_build_that_requires_the_compiled_modules_fails_without_a_compiler(tmp_path):
    command = [sys.executable, "setup.py", "build_ext", "--build-lib", tmp_path, "--build-temp", tmp_path]
    env = {**os.environ, **NO_COMPILER, "SESHAT_REQUIRE_COMPILED": "1"}
    done = subprocess.run(command, env=env, cwd=PROJECT, capture_output=True, text=True)
    assert (done.returncode, NO_COMPILER["CC"] in done.stderr) == (1, True)


def test_the_scripts_run_and_test_a_fresh_clone_with_an_empty_home(source, tmp_path):
    require("cc")
    clone, home, port = tmp_path / "clone", tmp_path / "home", free_port()
    run("git", "clone", "-q", source, clone)
    home.mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "VIRTUAL_ENV"))}
    folders = [folder for folder in os.get_exec_path() if Path(folder) != Path(sys.prefix, "bin")]
    env |= {"HOME": str(home), "PATH": os.pathsep.join(folders)}

    command = [clone / "scripts/run", "demo", "--listen", f"{HOST}:{port}"]
    with subprocess.Popen(command, env=env, cwd=home, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert any("nc " in line for line in demo.stdout)
            broker = Endpoint(port)
            assert broker.subscriber("CurrentPrice > 0").bodies(1)
            assert broker.stats()["scanner"] == "compiled"
            broker.hang_up()
        finally:
            demo.terminate()

    built = {path: path.stat().st_mtime_ns for folder in FOLDERS for path in (clone / folder).rglob("*.so")}
    assert len(built) == len(compiled_sources())
    subprocess.run([clone / "scripts/test", "tests/test_surface.py"], env=env, cwd=home, check=True)
    assert {path: path.stat().st_mtime_ns for path in built} == built, "they were compiled a second time"
