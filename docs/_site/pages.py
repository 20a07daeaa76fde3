"""MkDocs hooks: pages from the README, the changelog and each ``__all__``, and patterns in ``nav``."""

import inspect
import pkgutil
from importlib import import_module
from pathlib import Path, PurePosixPath

from docstrings import without_roles
from mkdocs.structure.files import File

import noisyml

ROOT = Path(__file__).parents[2]
ROOT_PAGES = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}


def public_packages():
    """The packages under noisyml that list public names."""
    found = pkgutil.walk_packages(noisyml.__path__, "noisyml.")
    packages = [import_module(module.name) for module in found if module.ispkg]
    return [package for package in packages if getattr(package, "__all__", None)]


def home_of(name, package, packages):
    """Where a name is documented: the innermost package that both defines and exports it, else this one."""
    value = getattr(package, name)
    defined_in = f"{getattr(value, '__module__', '')}."
    homes = [
        other.__name__
        for other in packages
        if name in other.__all__ and defined_in.startswith(f"{other.__name__}.")
    ]
    return max(homes, key=len, default=package.__name__)


def docstring(value):
    return without_roles(inspect.getdoc(value) or "")


def summary(value):
    return " ".join(docstring(value).split("\n\n")[0].split()).replace("|", r"\|")


def package_page(package, packages):
    """A table of the package's names, then the docstrings of those whose home it is."""
    table, entries = ["| name | purpose |", "|---|---|"], []
    for name in package.__all__:
        home, value = home_of(name, package, packages), getattr(package, name)
        table.append(f"| [`{name}`][{home}.{name}] | {summary(value) if callable(value) else ''} |")
        if home == package.__name__:
            entries.append(f"::: {home}.{name}")
    return "\n\n".join([f"# {package.__name__}", docstring(package), "\n".join(table), *entries])


def reference_pages():
    packages = public_packages()
    pages = {f"reference/{package.__name__}.md": package_page(package, packages) for package in packages}
    rows = [f"| [`{package.__name__}`]({package.__name__}.md) | {summary(package)} |" for package in packages]
    index = [package_page(noisyml, packages), "", "## Packages", "", "| package | purpose |", "|---|---|"]
    return {"reference/index.md": "\n".join([*index, *rows]), **pages}


def expand_patterns(nav, pages):
    """Replace each pattern in a section by the pages of its folder that it matches and no line names."""
    sections = [entries for item in nav for entries in item.values() if isinstance(entries, list)]
    unnamed = sorted(set(pages) - set(ROOT_PAGES) - {entry for entries in sections for entry in entries})
    for entries in sections:
        for pattern in [entry for entry in entries if "*" in entry]:
            at = entries.index(pattern)
            entries[at : at + 1] = [page for page in unnamed if PurePosixPath("/", page).match(f"/{pattern}")]


def on_files(files, config):
    texts = {page: (ROOT / name).read_text(encoding="utf-8") for page, name in ROOT_PAGES.items()}
    texts = {
        page: text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        for page, text in texts.items()
    }
    for path, text in (texts | reference_pages()).items():
        files.append(File.generated(config, path, content=text))
    expand_patterns(config.nav, [page.src_uri for page in files.documentation_pages()])
    return files
