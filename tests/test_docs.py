"""The manual's examples run, its commands parse, and its links lead somewhere."""

import contextlib
import re
import shlex
from pathlib import Path

import pytest

from noisyml.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
RUN_ELSEWHERE = {"own-network.md"}  # by tests/correction/test_own_network.py, which checks its results too


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    blocks = "".join(re.findall(r"^```(?:sh|text)\n(.*?)^```", text, re.DOTALL | re.MULTILINE))
    is_synopsis = re.compile(r"\b(DATA|DIR|RATES)\b").search
    return [line for line in re.findall(r"^noisyml (.*)", blocks, re.MULTILINE) if not is_synopsis(line)]


def run_examples(page, folder):
    with contextlib.chdir(folder):
        exec(compile("\n".join(examples(page)), page.name, "exec"), {"__name__": "__main__"})


def assert_commands_parse(page):
    for command in commands(page):
        words = shlex.split(command, comments=True)
        assert build_parser().parse_args(words).command == words[0]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page.name not in RUN_ELSEWHERE],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for path, heading in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if heading:
                titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert heading in [
                    re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles
                ], page


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_parse(page):
    assert_commands_parse(page)
