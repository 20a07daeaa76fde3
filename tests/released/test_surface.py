"""A program that was written against a release still finds every name, argument and flag."""

import dataclasses
import json
from importlib import import_module
from pathlib import Path

import pytest

from noisyml._moved import MOVED
from tests.released.surface import arguments, commands

RELEASES = {path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("*.json"))}


def released(kind):
    return [
        pytest.param(name, entry, id=f"{commit}-{name}")
        for commit, release in RELEASES.items()
        for name, entry in release[kind].items()
    ]


def broken_calls(old, new):
    """The arguments for which a call that fits the signature ``old`` fails, or differs, under ``new``."""
    by_name = {name: (position, kind, default) for position, (name, kind, default) in enumerate(new)}
    broken = [
        name
        for name, kind, default in new
        if default is None and not kind.startswith("VAR") and name not in [entry[0] for entry in old]
    ]
    for position, (name, kind, default) in enumerate(old):
        now_at, now_kind, now_default = by_name.get(name, (None, None, None))
        if kind == "KEYWORD_ONLY":
            fits = now_kind in (kind, "POSITIONAL_OR_KEYWORD")
        else:
            fits = now_kind == kind and (now_at == position or kind == "VAR_KEYWORD")
        if not fits or default not in (None, now_default):
            broken.append(name)
    return broken


@pytest.mark.parametrize(
    ("changed", "broken"),
    [
        (lambda x, y=1, z=0, *, seed=None: 0, []),
        (lambda x, z=0, y=1, *, seed=None: 0, ["y"]),
        (lambda x, y=2, *, seed=None: 0, ["y"]),
        (lambda x, *, y=1, seed=None: 0, ["y"]),
        (lambda x, y=1, *, random_state=None: 0, ["seed"]),
        (lambda x, y=1, *, seed=None, level: 0, ["level"]),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(changed, broken):
    assert broken_calls(arguments(lambda x, y=1, *, seed=None: 0), arguments(changed)) == broken


@pytest.mark.parametrize(("place", "entry"), released("python"))
def test_a_released_name_takes_the_same_calls(place, entry):
    path, name = place.split(":")
    value = getattr(import_module(path), name)
    if "keys" in entry:
        assert set(entry["keys"]) <= set(value)
        return
    assert getattr(import_module(entry["defined_in"]), name) is value
    assert broken_calls(entry["arguments"], arguments(value)) == []
    fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
    for member, signature in entry.get("members", {}).items():
        assert hasattr(value, member) or member in fields, member
        if signature is not None:
            assert broken_calls(signature, arguments(getattr(value, member))) == [], member


@pytest.mark.parametrize(("command", "flags"), released("commands"))
def test_a_released_command_takes_the_same_flags(command, flags):
    today = commands()[command]
    assert {flag for flag in today if today[flag]["required"]} <= {f for f in flags if flags[f]["required"]}
    for flag, old in flags.items():
        new = today[flag]
        assert (new["values"], new["default"]) == (old["values"], old["default"]), flag
        assert new["choices"] is None or set(old["choices"]) <= set(new["choices"]), flag


@pytest.mark.parametrize("old", MOVED)
def test_a_module_that_moved_gives_the_names_of_its_new_homes(old):
    module = import_module(f"noisyml.{old}")
    for new in MOVED[old]:
        home = import_module(f"noisyml.{new}")
        own = [name for name, value in vars(home).items() if getattr(value, "__module__", 0) == home.__name__]
        assert all(getattr(module, name) is getattr(home, name) for name in own if name[0] != "_")
    with pytest.raises(AttributeError, match=old):
        _ = module.no_such_name
