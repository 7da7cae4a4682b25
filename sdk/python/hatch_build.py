"""Adds the generated modules and the licence, which lie outside this folder, to what is built."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Generated(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if Path(self.root, "PKG-INFO").exists():
            return  # A source archive has them already.
        if version == "editable":
            raise RuntimeError("runmesh is built from two folders, so it cannot be editable; install it without -e")
        checkout = Path(self.root).parents[1]
        package = "src/runmesh" if self.target_name == "sdist" else "runmesh"
        build_data["force_include"][str(checkout / "gen/python/runmesh")] = package
        build_data["force_include"][str(checkout / "LICENSE")] = f"{package}/LICENSE"
