"""The modules that the build compiles."""

from pathlib import Path

PROJECT = Path(__file__).parent.parent.parent
FOLDERS = ("filters", "overlay", "broker")


def typed_python_modules():
    """Returns the Python modules that are compiled, which are those with a .pxd file beside them."""
    paths = [path.with_suffix(".py") for name in FOLDERS for path in (PROJECT / name).rglob("*.pxd")]
    return [path for path in paths if path.exists()]


def compiled_sources():
    return [path for name in FOLDERS for path in (PROJECT / name).rglob("*.pyx")] + typed_python_modules()


def stale_modules():
    """Returns the Python modules that were edited after they were compiled. Python would ignore the edit."""
    return [
        str(source.relative_to(PROJECT))
        for source in typed_python_modules()
        for built in source.parent.glob(f"{source.stem}.*.so")
        if built.stat().st_mtime < source.stat().st_mtime
    ]
