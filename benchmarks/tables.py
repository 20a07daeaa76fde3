"""Tables whose labels are no linear function of the features: each CPE beside boosting with cleanlab."""

import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score

from benchmarks import common
from noisyml import IFN, Featurizer, NoisyClassifier, NoisyMulticlassClassifier

SHAPES = ("ring", "checkers", "band-classes")
TABLES = ("phoneme", "mammography", "adult")
SETS = (*SHAPES, *TABLES, "scene", "yeast")
CPES = ("linear", "trees", "auto")
FLIPS, SWITCHED_SHARE = IFN(0.05, 0.2), 0.2
MOST_TAGS = 4


def shape(name, n_rows):
    """Four features, and labels that are a function of them: tags as a matrix, or classes as a vector."""
    X = np.random.default_rng(0).normal(size=(n_rows, 4))
    if name == "band-classes":
        return X, np.digitize(np.abs(X[:, 0]), [0.4, 1.0])
    radius = np.hypot(X[:, 0], X[:, 1])
    tags = {
        "ring": [(radius > 0.8) & (radius < 1.5), np.abs(X[:, 2]) < 0.5],
        "checkers": [X[:, 0] * X[:, 1] > 0, X[:, 2] + X[:, 3] > 0.5],
    }
    return X, np.column_stack(tags[name]).astype(int)


def load(folder, n_generated, name):
    if name in SHAPES:
        return shape(name, n_generated)
    if name in TABLES:
        table = pd.read_csv(Path(folder) / "tables" / f"{name}.csv.gz")
        X, Y = Featurizer().fit_transform(table.drop(columns="label")), table[["label"]] == "rare"
        return X.toarray() if sp.issparse(X) else X, Y.to_numpy(int)
    X, Y, _ = common.load(folder, name)
    return X, common.commonest(Y, MOST_TAGS)


def make_case(data, dataset, regime, seed):
    """X_train, X_test, the true labels of both, and the given training labels."""
    X, X_test, true, true_test = common.split(*data(dataset), seed=seed)
    if regime == "clean":
        return X, X_test, true, true_test, true
    if true.ndim == 2:
        return X, X_test, true, true_test, FLIPS.corrupt(true, random_state=seed)
    rng, n_classes = np.random.default_rng(seed), true.max() + 1
    steps = rng.integers(1, n_classes, len(true)) * (rng.random(len(true)) < SWITCHED_SHARE)
    return X, X_test, true, true_test, (true + steps) % n_classes


def rival(X, given, X_test, seed):
    """Each label's doubt, its flag and the test predictions, with each tag as a task of two classes."""
    from cleanlab.classification import CleanLearning

    parts = []
    for column in given.reshape(len(X), -1).T:
        trees = HistGradientBoostingClassifier(random_state=seed)
        with warnings.catch_warnings(action="ignore"):
            model = CleanLearning(trees, seed=seed, find_label_issues_kwargs={"n_jobs": 1}).fit(X, column)
        issues = model.get_label_issues()
        parts.append((1 - issues["label_quality"], issues["is_label_issue"], model.predict(X_test)))
    return *(np.column_stack(part) for part in zip(*parts, strict=True)), np.nan


def ours(X, given, X_test, seed, cpe):
    """As ``rival``, and the lower end of the number of wrong labels."""
    learner = NoisyClassifier if given.ndim == 2 else NoisyMulticlassClassifier
    model = learner(cpe=cpe, random_state=seed).fit(X, given)
    posterior = np.asarray(model.estimate_.posterior, dtype=np.float64)
    doubt = np.abs(given - posterior) if given.ndim == 2 else 1 - posterior[np.arange(len(X)), given]
    return doubt, doubt >= 0.5, model.predict(X_test), model.estimate_.errors.lower


def measure(data, dataset, regime, method, seed):
    X, X_test, true, true_test, given = make_case(data, dataset, regime, seed)
    run = rival if method == "rival" else partial(ours, cpe=method)
    (doubt, flagged, predicted, lower), seconds = common.timed(run, X, given, X_test, seed)
    wrong = (given != true).ravel()
    return {
        "flagged": 100 * flagged.mean(),
        "lower end": 100 * lower / given.size,
        "precision": average_precision_score(wrong, doubt.ravel()) if wrong.any() else np.nan,
        "accuracy": np.mean(predicted.ravel() == true_test.ravel()),
        "seconds": seconds,
    }


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=2, help="how many splits and draws of the noise")
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    arguments = parser.parse_args(argv)
    data = cache(partial(load, arguments.data, 1200 if arguments.quick else 3000))
    results = common.Results(arguments, "tables")
    for seed in range(1 if arguments.quick else arguments.seeds):
        for dataset in ["band-classes"] if arguments.quick else arguments.sets:
            for regime in ("clean", "flips") if dataset in SHAPES else ("flips",):
                for method in ("rival", *CPES):
                    results.run(
                        partial(measure, data), dataset=dataset, regime=regime, method=method, seed=seed
                    )

    def show(title, regime, figure, digits=3):
        runs = results.frame().query("regime == @regime", local_dict={"regime": regime})
        table = runs.pivot_table(figure, "dataset", "method", sort=False)
        common.show(title, pd.concat([table, table.mean().to_frame("mean").T]), digits)

    if arguments.quick or set(SHAPES) & set(arguments.sets):
        show("Clean labels: % flagged", "clean", "flagged", 2)
        show("Clean labels: the lower end of the wrong ones, in %", "clean", "lower end", 2)
    show("With flips: average precision in finding them", "flips", "precision")
    show("With flips: accuracy on the true test labels", "flips", "accuracy")
    show("With flips: seconds to find them and to train", "flips", "seconds", 1)


if __name__ == "__main__":
    main()
