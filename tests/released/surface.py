"""What programs can rely on, as JSON: public names with their arguments, and commands with their flags.

To hold a new release, check it out and run ``python -m tests.released.surface > tests/released/COMMIT.json``.
"""

import argparse
import dataclasses
import inspect
import json
from importlib import import_module

import noisyml
from noisyml.cli.parser import build_parser

# Named in the manual, though in no ``__all__``.
DOCUMENTED = {"noisyml.cpe.features": ["Features", "RowSource"], "noisyml.cpe.base": ["Model", "TrainingSet"]}


def arguments(function):
    """[name, kind, default] of each argument, in order. The default is None where one must be passed."""
    return [
        [name, argument.kind.name, None if argument.default is argument.empty else repr(argument.default)]
        for name, argument in inspect.signature(function).parameters.items()
    ]


def members(cls):
    """A class's own public members: the arguments of each method, and None for the rest."""
    own = [base for base in cls.__mro__ if base.__module__.startswith("noisyml")]
    names = {name for base in own for name in vars(base) if not name.startswith("_")}
    names |= {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    found = {name: getattr(cls, name, None) for name in sorted(names) if not name.endswith("_request")}
    return {name: arguments(value) if callable(value) else None for name, value in found.items()}


def describe(value):
    if not callable(value):
        return {"keys": sorted(value)}
    description = {"defined_in": value.__module__, "arguments": arguments(value)}
    return description | {"members": members(value)} if inspect.isclass(value) else description


def python_names():
    packages = [f"noisyml.{name}" for name in dir(noisyml) if inspect.ismodule(getattr(noisyml, name))]
    public = {path: import_module(path).__all__ for path in ["noisyml", "noisyml.cli", *packages]}
    return {
        f"{path}:{name}": describe(getattr(import_module(path), name))
        for path, names in (public | DOCUMENTED).items()
        for name in names
    }


def commands():
    """For each command: its flags, and under "1", "2", … its positional arguments."""
    (chooser,) = (part for part in build_parser()._actions if isinstance(part, argparse._SubParsersAction))
    found = {}
    for command, parser in chooser.choices.items():
        positional = [action for action in parser._actions if not action.option_strings]
        found[command] = {
            flag: {
                "values": action.nargs,
                "default": repr(action.default),
                "required": action.required,
                "choices": None if action.choices is None else sorted(action.choices),
            }
            for action in parser._actions
            for flag in action.option_strings or [str(positional.index(action) + 1)]
        }
    return found


if __name__ == "__main__":
    entries = {"python": python_names(), "commands": commands()}
    parts = (
        f'"{kind}": {{\n' + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in own.items()) + "\n}"
        for kind, own in entries.items()
    )
    print("{\n" + ",\n".join(parts) + "\n}")
