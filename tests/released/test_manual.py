"""A program that follows the manual of f5138a5 still runs. CHANGELOG.md lists the exceptions."""

import inspect
import json
import pkgutil
from pathlib import Path

import pytest

from tests.released.write_files import flags_of
from tests.test_docs import PAGES, assert_commands_parse, commands, examples, run_examples

MANUAL = Path(__file__).parent / "f5138a5" / "manual"
NAMES = json.loads((MANUAL / "names.json").read_text())
FLAGS = json.loads((MANUAL / "flags.json").read_text())
REMOVED = tuple(f"noisyml.data.{name}" for name in ("Dataset", "Featurizer", "load", "read_dataset", "save"))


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
    assert set(FLAGS[command]) <= set(flags_of(command))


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
        taken = inspect.signature(value).parameters if parameters else {}
        if lost := [parameter for parameter in parameters if parameter not in taken]:
            broken[name] = f"no longer takes {lost}"
    assert broken == {}
