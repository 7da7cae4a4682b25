"""The start of every bundle, which `runmesh register` follows with a call of `run`."""

from __future__ import annotations

import importlib
import linecache
import os
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class Importer(MetaPathFinder, Loader):
    """Imports modules from the texts of their files, which it has by path."""

    def __init__(self, files: dict[str, str]) -> None:
        self.files = files

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Find a package, then a module, and then a folder, which gives way to an installed package as in Python."""
        stem = name.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if file in self.files:
                return ModuleSpec(name, self, origin=file, is_package=file.endswith("/__init__.py"))
        if any(file.startswith(f"{stem}/") for file in self.files):
            return PathFinder.find_spec(name, path) or ModuleSpec(name, None, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Run a module that `find_spec` found."""
        assert module.__spec__ and module.__spec__.origin
        self.execute(module, module.__spec__.origin)

    def execute(self, module: ModuleType, file: str) -> ModuleType:
        """Run a file as a module."""
        module.__file__ = file
        # With no time of change, the lines that a traceback shows are not looked for on the disk.
        text = self.files[file]
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
        exec(compile(text, file, "exec", dont_inherit=True), module.__dict__)
        return module


def run(entry: str, function: str, library: dict[str, str], files: dict[str, str]) -> None:
    """Run the workflow that one of the author's files defines as a function."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit(f"a workflow needs Python 3.10 or later, and the sandbox has {sys.version.split()[0]}")
    sys.meta_path.insert(0, Importer(library))
    serve = importlib.import_module("runmesh.code._serve").serve
    # Only now, so that none of the author's files can stand in for a module that the library needs.
    importer = Importer(files)
    sys.meta_path.insert(0, importer)
    sys.path.append(os.getcwd())
    program = sys.modules["__program__"] = ModuleType("__program__")
    serve(lambda: importer.execute(program, entry), function)
