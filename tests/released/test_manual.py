"""A program that follows the manual of f5138a5 still runs. CHANGELOG.md lists the exceptions."""

import json
import pkgutil
from pathlib import Path

import pytest

from tests.released.write_files import arguments, flags_of
from tests.test_docs import PAGES, assert_commands_parse, commands, examples, run_examples

MANUAL = Path(__file__).parent / "f5138a5" / "manual"
NAMES = json.loads((MANUAL / "names.json").read_text())
FLAGS = json.loads((MANUAL / "flags.json").read_text())
REMOVED = tuple(f"noisyml.data.{name}" for name in ("Dataset", "Featurizer", "load", "read_dataset", "save"))

AUTOMATIC = ("estimate_noise", "NoisyClassifier", "NoisyMulticlassClassifier")  # their cpe was "linear"


def has_other_code_than_today(page):
    """A page whose code starts one of today's pages is run with that one."""
    blocks = examples(page)
    return not any(examples(today)[: len(blocks)] == blocks for today in PAGES)


@pytest.mark.parametrize(
    "page", list(filter(has_other_code_than_today, sorted(MANUAL.glob("*.md")))), ids=lambda page: page.name
)
def test_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_commands_parse():
    pages = [page for page in MANUAL.glob("*.md") if commands(page)]
    assert pages
    for page in pages:
        assert_commands_parse(page)


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command):
    flags, today = FLAGS[command], flags_of(command)
    assert {flag for flag in today if today[flag]["required"]} <= {f for f in flags if flags[f]["required"]}
    for flag, old in flags.items():
        new = today[flag]
        assert (new["values"], new["default"]) == (old["values"], old["default"]), flag
        assert new["choices"] is None or set(old["choices"]) <= set(new["choices"]), flag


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


def is_field(name):
    """A property may have become a field of a dataclass, which only instances have."""
    owner, _, member = name.rpartition(".")
    return owner in NAMES and member in getattr(pkgutil.resolve_name(owner), "__dataclass_fields__", ())


def test_every_name_imports_and_takes_its_parameters():
    broken = {}
    for name, parameters in NAMES.items():
        try:
            value = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            if not (name.startswith(REMOVED) or is_field(name)):
                broken[name] = "is gone"
            continue
        if name.rpartition(".")[2] in AUTOMATIC:
            parameters = [[key, kind, "'auto'" if key == "cpe" else old] for key, kind, old in parameters]
        if parameters and (changed := broken_calls(parameters, arguments(value))):
            broken[name] = f"takes {changed} otherwise"
    assert broken == {}
