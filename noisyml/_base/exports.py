"""A package's public names, each imported when it is first asked for."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def on_demand(package: str, exports: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """A ``__getattr__`` for the package. ``exports`` has the names that each of its modules defines."""

    def find(name: str) -> Any:
        for module, names in exports.items():
            if name in names:
                return getattr(import_module(f"{package}.{module}"), name)
        if name in exports:
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
