"""Rules for the shape of the source, read from its text."""

import ast
import graphlib
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

PROJECT = Path(__file__).parent.parent
PACKAGES = ("filters", "overlay", "broker")
SOURCES = [
    path
    for package in PACKAGES
    for path in (PROJECT / package).rglob("*")
    if path.suffix in (".py", ".pyi", ".pyx", ".pxd")
]
FORBIDDEN = {
    "filters": ("seshat.overlay", "seshat.broker", "asyncio", "click", "structlog"),
    "overlay": ("seshat.broker", "asyncio", "socket"),
}
CYTHON_IMPORT = re.compile(r"^ *from ([\w.]+) c?import (\([^)]*\)|.*)", re.MULTILINE)


def module_of(path):
    return ("seshat", *path.relative_to(PROJECT).with_suffix("").parts)


def imports(path):
    """Every imported name as a tuple of its parts, wherever in the file the import stands."""
    text, found = path.read_text(), []
    if path.suffix in (".pyx", ".pxd"):
        found = [(source, re.findall(r"\w+", names)) for source, names in CYTHON_IMPORT.findall(text)]
    else:
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from (tuple(alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                found.append(("." * node.level + (node.module or ""), [alias.name for alias in node.names]))
    for source, names in found:
        level = len(source) - len(source.lstrip("."))
        base = module_of(path)[:-level] if level else ()
        assert not level or len(base) > 1, f"{path} reaches another package by a relative import"
        yield from ((*base, *filter(None, source.split(".")), name) for name in names)


def circle_among(sources):
    """A circle of imports between the files and folders of any one package, or None."""
    modules = {module_of(path) for path in sources}
    packages = {module[:-1] for module in modules}
    graph = defaultdict(set)
    for path in sources:
        importer = module_of(path)
        for name in imports(path):
            candidates = [name, (*name, "__init__"), name[:-1], (*name[:-1], "__init__")]
            imported = next((each for each in candidates if each in modules), importer)
            depth = next(
                (n for n, pair in enumerate(zip(importer, imported, strict=False)) if len(set(pair)) > 1), 0
            )
            if importer[:depth] in packages:  # they are joined where their paths part
                graph[importer[: depth + 1]].add(imported[: depth + 1])
    assert graph
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return [".".join(module) for module in error.args[1]]
    return None


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_run_one_way(package):
    found = {".".join(name) for path in SOURCES if module_of(path)[1] == package for name in imports(path)}
    assert found
    assert not {name for name in found if name.startswith(FORBIDDEN[package])}


def test_no_files_or_folders_import_each_other():
    assert circle_among(SOURCES) is None


def test_a_circle_between_folders_is_found_though_no_two_files_form_one(tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "PROJECT", tmp_path)
    files = {
        "broker/__init__.py": "",
        "broker/a/high.py": "if TYPE_CHECKING:\n    from ..b.middle import X",
        "broker/b/middle.pyx": "from ..a.low cimport Y",
        "broker/a/low.pxd": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert set(circle_among([tmp_path / name for name in files])) == {"seshat.broker.a", "seshat.broker.b"}


def test_only_the_server_knows_the_whole_node():
    users = {
        path.name for path in SOURCES for name in imports(path) if name[:3] == ("seshat", "broker", "node")
    }
    assert users == {"server.py"}


def test_no_private_name_of_a_library_is_imported():
    names = {name for path in SOURCES for name in imports(path) if name[0] != "seshat"}
    assert not {name for name in names if any(re.match(r"_[^_]", part) for part in name)}


def test_each_class_has_a_name_of_its_own():
    texts = [path.read_text() for path in SOURCES if path.suffix in (".py", ".pyx")]
    counts = Counter(
        name for text in texts for name in re.findall(r"^(?:cdef )?class (\w+)", text, re.MULTILINE)
    )
    assert {name for name, count in counts.items() if count > 1} == {"Names"}  # and its twin without Cython


def test_every_module_is_in_a_package_as_a_wheel_would_leave_it_out_otherwise():
    folders = {path.parent for path in SOURCES}
    assert not [folder for folder in folders if not (folder / "__init__.py").exists()]
