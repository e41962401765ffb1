"""The first release, taken from the repository's history."""

import io
import subprocess
import sys
import tarfile

import pytest

from support.compiled import FOLDERS, PROJECT

FIRST_RELEASE = "5b3979b"


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """A folder with the first release's files. Its name makes it the package `seshat`."""
    command = ["git", "-C", PROJECT, "archive", FIRST_RELEASE, *FOLDERS, "tests/surface.txt"]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this checkout does not have the first release in its history")
    package = tmp_path_factory.mktemp("first-release") / "seshat"
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        for member in filter(tarfile.TarInfo.isfile, files):
            (path := package / member.name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files.extractfile(member).read())
    (package / "__init__.py").touch()
    return package


@pytest.fixture(scope="session")
def old(first_release):
    """The environment in which `seshat-broker` runs the first release's code, without compiled modules."""
    env = {"PYTHONPATH": str(first_release.parent), "SESHAT_SCANNER": "lxml"}
    env["PYTHONDONTWRITEBYTECODE"] = ""  # or each start would compile the source again
    where = [sys.executable, "-c", "import seshat.broker.server as module; print(module.__file__)"]
    assert subprocess.check_output(where, env=env, text=True).startswith(str(first_release))
    return env
