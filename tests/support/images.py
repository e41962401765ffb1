"""The images that the project builds on: the official ones if the engine has them, or else stand-ins.

A stand-in is made from this machine's own package sources, and is kept for the next run.
"""

import hashlib
import os
import re
import shutil
import sys
import tomllib

import pytest

from .containers import PROJECT, docker, has_image, run
from .programs import require

STAND_IN = "seshat-broker-stand-in"
PYTHON_PACKAGES = "python3,python3-dev,python3-venv"


def python_image(folder):
    """Returns the Python image.

    A stand-in holds every wheel that the build needs, and its pip looks nowhere else.
    """
    official = _default("BASE_IMAGE", "compose.yaml")
    if has_image(official):
        return official
    debian = _debian(folder / "debian", official)
    version = f"Python 3.{sys.version_info.minor}."
    if not docker("run", "--rm", debian, "python3", "--version").startswith(version):
        pytest.skip(f"wheels for this Python would not fit Debian's; run `docker pull {official}`")
    wheels = _download_wheels(folder / "wheels")
    steps = "COPY . /wheels\nENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels"
    return _derive("python", debian, wheels, steps)


def nats_image(folder):
    official = _default("NATS_IMAGE", "compose.cluster.yaml")
    if has_image(official):
        return official
    (context := folder / "nats").mkdir()
    shutil.copy(require("nats-server"), context)
    steps = 'COPY nats-server /\nENTRYPOINT ["/nats-server"]'
    return _derive("nats", _debian(folder / "debian", official), context, steps)


def _default(variable, compose_file):
    return re.search(rf"\${{{variable}:-(.+?)}}", (PROJECT / compose_file).read_text())[1]


def _debian(folder, instead_of):
    if has_image(tag := f"{STAND_IN}:debian-{_digest(PYTHON_PACKAGES.encode())}"):
        return tag
    if os.geteuid():
        pytest.skip(f"only root can make a stand-in; run `docker pull {instead_of}`")
    form = ["--format", "$(CODENAME) $(REPO_URI)"]
    sources = run(require("apt-get"), "indextargets", *form, "Label: Debian", "Component: main")
    releases = [line.split() for line in sources.splitlines() if line.split()[0].isalpha()]  # not -updates
    if not releases:
        pytest.skip(f"apt knows no Debian mirror; run `apt-get update` or `docker pull {instead_of}`")
    suite, mirror = releases[0]
    run(require("debootstrap"), "--variant=minbase", f"--include={PYTHON_PACKAGES}", suite, folder, mirror)
    archive = folder.with_suffix(".tar")
    run("tar", "--create", "--one-file-system", "--exclude=*.deb", "--file", archive, "-C", folder, ".")
    docker("import", "--change", "ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", archive, tag)
    archive.unlink()
    return tag


def _download_wheels(folder):
    settings = tomllib.loads((PROJECT / "pyproject.toml").read_text())
    wanted = settings["build-system"]["requires"] + settings["project"]["dependencies"]
    extras = settings["project"]["optional-dependencies"]
    for extra in re.search(r"\[(.+)]", extras["all"][0])[1].split(","):
        wanted += extras[extra.strip()]
    run(sys.executable, "-m", "pip", "wheel", "-w", folder, "-c", PROJECT / "constraints.txt", *wanted)
    return folder


def _derive(name, base, context, steps):
    """Builds an image whose tag depends on its contents, so that it is built again only when they change."""
    (context / "Dockerfile").write_text(f"FROM {base}\n{steps}\n")
    # A wheel goes by its name, as one that is built here has other bytes each time.
    contents = [
        file.name.encode() if file.suffix == ".whl" else file.read_bytes() for file in context.iterdir()
    ]
    tag = f"{STAND_IN}:{name}-{_digest(*sorted(contents))}"
    if not has_image(tag):
        docker("build", "--tag", tag, context)
    return tag


def _digest(*parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]
