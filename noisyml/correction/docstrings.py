"""A learner documents the parameters and attributes that it adds, and inherits the others' entries."""

import inspect
import re

INHERITED_SECTIONS = ("Parameters", "Attributes")


def with_inherited_entries(docstring: str, parent: str) -> str:
    """A numpydoc docstring, with the parent's entries after its own. An entry of its own replaces one."""
    (text, own), (_, inherited) = _sections(docstring), _sections(parent)
    merged = {}
    for title in INHERITED_SECTIONS:
        entries, others = _entries(own.pop(title, "")), _entries(inherited.get(title, ""))
        merged[title] = "\n".join((entries | others | entries).values())
    sections = (f"{title}\n{'-' * len(title)}\n{body}" for title, body in (merged | own).items() if body)
    return "\n\n".join([text, *sections])


def _sections(docstring: str) -> tuple[str, dict[str, str]]:
    text, *parts = re.split(r"\n\n(\w+)\n-{3,}\n", inspect.cleandoc(docstring))
    return text, dict(zip(parts[::2], parts[1::2], strict=True))


def _entries(section: str) -> dict[str, str]:
    return {entry.partition(" :")[0]: entry for entry in re.split(r"\n(?=\S)", section) if entry}
