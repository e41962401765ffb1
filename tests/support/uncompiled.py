"""Imports a package from its Python source, even where compiled modules stand in for that."""

import sys
from functools import cache
from importlib import import_module
from importlib.machinery import FileFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location


@cache
def uncompiled(name):
    """Returns a second copy of a package that has no packages inside it, with classes of its own."""
    original = import_module(name)
    folder = f"{original.__path__[0]}/."  # another spelling, so that it can have a finder of its own
    sys.path_importer_cache[folder] = FileFinder(folder, (SourceFileLoader, [".py"]))
    spec = spec_from_file_location(f"{name}_source", original.__file__, submodule_search_locations=[folder])
    package = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(package)
    return package
