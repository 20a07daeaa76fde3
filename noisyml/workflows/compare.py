"""Compare methods on data files, and write the tables and plots."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from noisyml._base.files import check_output
from noisyml._base.folders import all_or_none
from noisyml._base.messages import Option, refusal
from noisyml.comparison import Comparison, compare, make_method
from noisyml.correction.base import TagClassifier
from noisyml.features import Featurizer
from noisyml.features.pictures import picture_folder, picture_path
from noisyml.labels.names import Tag, find_names, name_some, repeated
from noisyml.readers import Dataset, read_dataset
from noisyml.readers.spreadsheet import write_table
from noisyml.readers.summary import announce
from noisyml.report.comparison_plots import plot_comparison, plot_times
from noisyml.report.figures import save_figure
from noisyml.streaming.sources import raw_features
from noisyml.workflows.inputs import spell_groups
from noisyml.workflows.request import Request, first_option


def compare_files(
    paths: Sequence[Path],
    methods: Sequence[str],
    out: Path | None,
    options: Mapping[str, Any],
    **protocol: Any,
) -> Comparison:
    """Each file is read as the ``options`` say; ``protocol`` holds arguments of ``compare``."""
    request = Request.from_keywords(paths[0], options)
    for folder in filter(None, (out, protocol.get("folder"))):
        check_output(folder, paths, folder=True)
    if twice := repeated(methods) or repeated(path.resolve() for path in paths):
        raise ValueError(f"{name_some(map(str, twice))} is listed twice. Name each file and method once.")
    estimators = {name: _method(name, request) for name in methods}
    if unused := [o for o in request.learning if not any(o in e.get_params() for e in estimators.values())]:
        raise refusal("None of the methods has the option ", first_option(unused), ". Leave it out.")
    if "opinions" in request.reading:
        raise refusal(
            "A comparison uses no ", Option("opinions"), ". Name those columns in ", Option("ignore"), "."
        )
    read = {name: read_dataset(path, **request.reading) for name, path in _by_name(paths).items()}
    for dataset in read.values():
        announce(dataset)
    first = next(iter(read.values()))
    if "tag_groups" in request.learning:
        groups = spell_groups(request.learning["tag_groups"], first.tags)
        request = replace(request, learning={**request.learning, "tag_groups": groups})
        estimators = {name: _method(name, request) for name in methods}
        read = {name: _spelled_as(groups, dataset) for name, dataset in read.items()}
    datasets = {name: _for_comparison(dataset) for name, dataset in read.items()}
    featurizer = Featurizer(
        first.text_columns or None,
        request.encoder,
        first.image_column,
        request.image_encoder,
        fine_tune=request.fine_tunes,
    )
    comparison = compare(datasets, estimators, preprocess=featurizer, random_state=request.seed, **protocol)
    if out is not None:
        with all_or_none(out) as drafts:
            write_table(comparison.scores, drafts / "scores.csv")
            write_table(comparison.summary, drafts / "summary.csv")
            write_table(comparison.wilcoxon(), drafts / "tests.csv")
            save_figure(plot_comparison(comparison), drafts / "comparison.png")
            save_figure(plot_times(comparison), drafts / "times.png")
    return comparison


def _method(name: str, request: Request) -> TagClassifier:
    """The method, with those of the options that it has."""
    method = make_method(name, device=request.device, random_state=request.seed)
    return method.set_params(**{k: v for k, v in request.learning.items() if k in method.get_params()})


def _for_comparison(dataset: Dataset) -> dict[str, Any]:
    """One Featurizer serves every file, so the paths of pictures are made whole."""
    X, column = raw_features(dataset), dataset.image_column
    if column is not None and dataset.origin is not None and isinstance(X, pd.DataFrame):
        folder = picture_folder(dataset.origin.path)
        paths = [str(picture_path(name, folder)) if name.strip() else "" for name in X[column]]
        X = X.assign(**{column: paths})
    return {"X": X, "Y": dataset.labels, "Y_noisy": dataset.Y_noisy, "row_groups": dataset.row_groups}


def _spelled_as(groups: list[list[Tag]], dataset: Dataset) -> Dataset:
    """The methods serve every file, so each file's tags take the groups' spelling."""
    grouped, tags = [tag for group in groups for tag in group], dataset.tags
    for tag, at in zip(grouped, find_names(grouped, tags), strict=True):
        if at is not None:
            tags[at] = tag
    return replace(dataset, labels=replace(dataset.labels, tags=tuple(tags)))


def _by_name(paths: Sequence[Path]) -> dict[str, Path]:
    """Each file under its name without extensions, numbered where two are alike."""
    stems = [path.resolve().name.split(".")[0] for path in paths]
    names = [f"{stem} ({at + 1})" if stems.count(stem) > 1 else stem for at, stem in enumerate(stems)]
    return dict(zip(names, paths, strict=True))
