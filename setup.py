"""Maps the three top-level folders into the `seshat` namespace, and builds the compiled modules."""

import os
import shutil
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

FOLDERS = ("filters", "overlay", "broker")
GENERATED = Path("build/cython")


def sources(pattern: str) -> list[Path]:
    return sorted(path for folder in FOLDERS for path in Path(folder).rglob(pattern))


def compiled_sources() -> list[Path]:
    """Returns the Cython modules, and the Python modules that have C types in a .pxd file beside them."""
    typed = [declarations.with_suffix(".py") for declarations in sources("*.pxd")]
    return sources("*.pyx") + [path for path in typed if path.exists()]


def extensions() -> list[Extension]:
    # Cython finds declarations by their dotted name, so it needs them below a `seshat` folder.
    for declarations in sources("*.pxd"):
        copy = GENERATED / "seshat" / declarations
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(declarations, copy)
    headers = sources("*.h")
    modules: list[Extension] = cythonize(
        [
            Extension(
                ".".join(("seshat", *path.with_suffix("").parts)),
                [str(path)],
                include_dirs=sorted({str(header.parent) for header in headers}),
                depends=[str(header) for header in headers],
                # Compiled Python spends its time in calls to the interpreter's library. -fno-plt saves each
                # of them a jump, and -O3 would only slow the build.
                extra_compile_args=["-O3" if path.suffix == ".pyx" else "-O1", "-fno-plt", "-g0"],
            )
            for path in compiled_sources()
        ],
        build_dir=str(GENERATED),
        include_path=[str(GENERATED)],
        compiler_directives={"language_level": 3, "annotation_typing": False},
    )
    # Plain Python can stand in for every module, but a wheel or an image for others must lack none.
    for module in modules:
        module.optional = not os.environ.get("SESHAT_REQUIRE_COMPILED")
    return modules


setup(
    package_dir={f"seshat.{folder}": folder for folder in FOLDERS},
    packages=[f"seshat.{name}" for name in find_packages(include=[f"{folder}*" for folder in FOLDERS])],
    package_data={"": ["py.typed", "*.pyi"], "seshat.broker.protocols.http": ["console/*"]},
    include_package_data=False,
    ext_modules=extensions(),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
