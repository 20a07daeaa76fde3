"""Modules that have moved since a release. Their old paths still import, for programs and their pickles."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_FORMATS = ("arff", "delimited", "jsonl", "libsvm", "mulan", "npz", "parquet", "xlsx")
_TABLES = ("columns", "dataset", "label_columns", "numbers", "spreadsheet", "table")
_READERS = (*_TABLES, "files", "limits", "read")
_ANCHORS = ("context", "flips", "likelihood", "matrices", "pooling", "ranks", "switches")
_REVIEW = ("apply", "binary_edits", "cells", "fixes", "rows", "text_edits", "to_check")
_STREAMING = ("processes", "shares", "sources", "spill")

# Each old module, and the modules that hold its names now; both without "noisyml.".
MOVED: dict[str, tuple[str, ...]] = {
    **{f"data.{name}": (f"readers.formats.{name}",) for name in _FORMATS},
    **{f"data.{name}": (f"readers.{name}",) for name in _READERS},
    **{f"data.review.{name}": (f"review.{name}",) for name in _REVIEW},
    **{f"data.streaming.{name}": (f"streaming.{name}",) for name in _STREAMING},
    **{f"estimation.{name}": (f"estimation.anchors.{name}",) for name in _ANCHORS},
    "correction.learners": ("correction", "correction.ccmn"),
    "correction.statistics": tuple(
        f"correction.{name}" for name in ("ncplug", "ncefp", "ncoc", "ccmn", "targets")
    ),
    "data.featurizer": ("features.featurizer",),
    "data.kinds": ("features.kinds",),
    "data.outputs": ("_files",),
    "data.review": ("review",),
    "data.scoring": ("commands.predict", "commands.evaluate"),
    "data.serialization": ("storage.serialization",),
    "data.side_files": ("review.side_files",),
    "data.storage": ("storage.model_file",),
    "data.streaming": ("streaming",),
    "data.text_features": ("features.text", "features.tfidf"),
    "data.training": ("commands.inputs", "commands.fit"),
    "diagnostics.posterior": ("estimation.posterior",),
    "estimation.judging": ("estimation.anchors.judging", "estimation.verified.counts"),
    "report.audit": ("commands.audit",),
    "report.compare_files": ("commands.compare",),
    "report.demo": ("commands.demo",),
    "report.rate_bounds": ("commands.bounds",),
}


class _OldPaths(MetaPathFinder, Loader):
    """Imports an old path as an empty module that looks each name up in its new home."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, old = fullname.partition(".")
        if package != "noisyml" or old not in MOVED:
            return None
        return ModuleSpec(fullname, self, is_package=any(other.startswith(f"{old}.") for other in MOVED))

    def exec_module(self, module: ModuleType) -> None:
        homes = [import_module(f"noisyml.{new}") for new in MOVED[module.__name__.partition(".")[2]]]

        def look_up(name: str) -> object:
            for home in homes:
                if not name.startswith("__") and hasattr(home, name):
                    return getattr(home, name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = look_up


def keep_old_paths() -> None:
    sys.meta_path.append(_OldPaths())  # last, so that a real module always wins
