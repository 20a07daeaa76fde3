"""A parameter is described once, and each docstring that needs the description gets it on import."""

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])


def with_inherited_entries(docstring: str, parent: str) -> str:
    """A class's numpydoc, with the parent's parameters and attributes after its own, which replace them."""
    (text, own), (_, inherited) = _sections(docstring), _sections(parent)
    merged = {}
    for title in ("Parameters", "Attributes"):
        entries = _entries(own.pop(title, ""))
        merged[title] = "\n".join((entries | _entries(inherited.get(title, "")) | entries).values())
    return _joined(text, merged | own)


def shares_entries(parent: type) -> Callable[[Function], Function]:
    """Describe a class's other parameters and attributes as its ``parent`` does."""

    def describe(cls: Function) -> Function:
        cls.__doc__ = with_inherited_entries(cls.__doc__ or "", parent.__doc__ or "")
        return cls

    return describe


def shares_parameters(source: str | None) -> Callable[[Function], Function]:
    """Describe a function's other parameters as ``source`` does: a docstring, or only its entries.

    A Returns section after bare entries is shared with them.
    """
    text, sections = _sections(source or "")
    shared = _entries(sections.get("Parameters", text))
    returns = {} if "Parameters" in sections else sections

    def describe(function: Function) -> Function:
        text, own = _sections(function.__doc__ or "")
        entries = shared | _entries(own.pop("Parameters", ""))
        listed = (entries[name] for name in inspect.signature(function).parameters if name in entries)
        function.__doc__ = _joined(text, {"Parameters": "\n".join(listed)} | returns | own)
        return function

    return describe


def shares_example(example: str, arguments: str = "") -> Callable[[Function], Function]:
    """End a class's docstring with ``example``, filling in its ``{name}`` and ``{arguments}``."""

    def describe(cls: Function) -> Function:
        text, sections = _sections(cls.__doc__ or "")
        own = example.strip().format(name=cls.__name__, arguments=arguments)
        cls.__doc__ = _joined(text, sections | {"Examples": own})
        return cls

    return describe


def _sections(docstring: str) -> tuple[str, dict[str, str]]:
    text, *parts = re.split(r"\n\n(\w+)\n-{3,}\n", inspect.cleandoc(docstring))
    return text, dict(zip(parts[::2], parts[1::2], strict=True))


def _entries(section: str) -> dict[str, str]:
    return {entry.partition(" :")[0]: entry for entry in re.split(r"\n(?=\S)", section) if entry}


def _joined(text: str, sections: dict[str, str]) -> str:
    titled = (f"{title}\n{'-' * len(title)}\n{body}" for title, body in sections.items() if body)
    return "\n\n".join([text, *titled])
