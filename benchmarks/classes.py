"""One class per row: accuracy and finding wrong classes, beside cleanlab with a tuned logistic regression."""

import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler

from benchmarks import common
from noisyml.correction.multiclass import NoisyMulticlassClassifier
from noisyml.diagnostics.label_errors import list_suspects
from noisyml.labels.votes import Votes

SETS = ("mnist", "tmc2007", "bibtex")
OTHER_SETS = ("goemotions", "mnist-pixels")
REGIMES = ("clean", "uniform-20", "uniform-40", "pairs-20", "pairs-40")
MUSIC_REGIMES = ("clean", "one-vote", "all-votes")
MOST_TRAINING_ROWS = 5000
FEWEST_CLASS_ROWS = 30  # rarer classes are left out: cleanlab needs each in all of its five folds
CLEANLAB_SCORES = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")


def load(folder, name):
    """X and the true classes, numbered from 0."""
    if name.startswith("mnist"):
        with np.load(Path(folder) / "mnist.npz") as file:
            X, y = file["images"][:15_000].reshape(-1, 784) / np.float32(255), file["digits"][:15_000]
        return X if name == "mnist-pixels" else PCA(64, random_state=0).fit_transform(X), y.astype(int)
    if name == "goemotions":
        table = pd.read_csv(Path(folder) / "goemotions.csv.gz", keep_default_na=False)
        table = table[~table["labels"].str.contains(";")]
        table = table[table["labels"].isin(table["labels"].value_counts().index[:10])][:12_000]
        X = TfidfVectorizer(min_df=3, sublinear_tf=True, dtype=np.float32).fit_transform(table["text"])
        return X, pd.factorize(table["labels"], sort=True)[0]
    X, Y, _ = common.load(folder, name)
    y, single = Y.argmax(axis=1), Y.sum(axis=1) == 1
    keep = single & (np.bincount(y[single], minlength=Y.shape[1])[y] >= FEWEST_CLASS_ROWS)
    return X[keep], np.unique(y[keep], return_inverse=True)[1]


def switch(y, regime, seed):
    """Give a share of the rows any other class ("uniform"), or the next one ("pairs")."""
    if regime == "clean":
        return y
    (kind, percent), n_classes, rng = regime.split("-"), y.max() + 1, np.random.default_rng(seed)
    steps = rng.integers(1, n_classes, len(y)) if kind == "uniform" else 1
    return (y + steps * (rng.random(len(y)) < int(percent) / 100)) % n_classes


def split(y, seed):
    size = min(MOST_TRAINING_ROWS, int(0.7 * len(y)))
    return train_test_split(np.arange(len(y)), train_size=size, stratify=y, random_state=seed)


def music_case(folder, regime, seed):
    """As ``make_case``. With all votes, the given class is the plurality, with ties broken at random."""
    stem = Path(folder) / "people" / "music-genre"
    items, votes = (pd.read_csv(f"{stem}.{part}.csv.gz") for part in ("items", "votes"))
    X = StandardScaler().fit_transform(np.load(f"{stem}.features.npy"))
    y, names = pd.factorize(items["gold"], sort=True)
    train, test = split(y, seed)
    votes = votes.assign(row=pd.Index(items["id"][train]).get_indexer(votes["id"]))
    votes = votes.assign(vote=names.get_indexer(votes["tags"]))[votes["row"] >= 0]
    votes = votes.sample(frac=1, random_state=seed)
    if regime == "one-vote":
        votes = votes.drop_duplicates("row")
    support = votes.groupby(["row", "vote"])["vote"].transform("size")
    given = votes.loc[support.groupby(votes["row"]).idxmax(), "vote"].to_numpy()
    given = y[train] if regime == "clean" else given
    return X[train], X[test], y[train], y[test], given, votes if regime == "all-votes" else None


def make_case(folder, data, dataset, regime, seed):
    """X_train, X_test, the true y_train and y_test, the given training classes, and any table of votes."""
    if dataset == "music-genre":
        return music_case(folder, regime, seed)
    X, y = data(dataset)
    train, test = split(y, seed)
    return X[train], X[test], y[train], y[test], switch(y[train], regime, seed), None


def average_precision(wrong, scores):
    return average_precision_score(wrong, scores) if wrong.any() else np.nan


def rival(case, dataset, regime, seed):
    from cleanlab.classification import CleanLearning
    from cleanlab.count import estimate_cv_predicted_probabilities
    from cleanlab.rank import get_label_quality_scores

    X, X_test, y, y_test, given, _ = case(dataset, regime, seed)
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    grid = {"C": [0.01, 0.03, 0.1, 0.3, 1, 3]}
    with warnings.catch_warnings(action="ignore"):
        tuned = GridSearchCV(LogisticRegression(tol=1e-3), grid, cv=folds).fit(X, given).best_estimator_
        plain = tuned.score(X_test, y_test)
        proba = estimate_cv_predicted_probabilities(X, given, tuned, seed=seed)
        cleaned = CleanLearning(tuned, seed=seed, find_label_issues_kwargs={"n_jobs": 1})
        cleaned.fit(X, given, pred_probs=proba)
    scores = [-get_label_quality_scores(given, proba, method=method) for method in CLEANLAB_SCORES]
    return {
        "tuned": plain,
        "cleanlab": cleaned.score(X_test, y_test),
        "ap_cleanlab": max(average_precision(given != y, score) for score in scores),
    }


def ours(case, dataset, regime, seed):
    X, X_test, y, y_test, given, votes = case(dataset, regime, seed)
    labels = given
    if votes is not None:
        labels = Votes(votes["row"], votes["annotator"], np.eye(y.max() + 1)[votes["vote"]], len(y))
    model = NoisyMulticlassClassifier(random_state=seed).fit(X, labels)
    estimate, wrong = model.estimate_, given != y
    doubt = 1 - estimate.posterior[np.arange(len(y)), given].astype(np.float64)
    if votes is None:
        doubt = list_suspects(estimate, min_probability=0).sort_values("row")["probability"].to_numpy()
    flagged = doubt >= 0.5
    return {
        "noisyml": model.score(X_test, y_test),
        "plain": NoisyMulticlassClassifier(noise=None, random_state=seed)
        .fit(X, labels)
        .score(X_test, y_test),
        "ap_noisyml": average_precision(wrong, doubt),
        "wrong": (estimate.given.given != y).mean(),
        **{name: count / len(y) for name, count in estimate.errors._asdict().items()},
        "flagged": flagged.mean(),
        "above_0.9": (doubt > 0.9).mean(),
        "precision": wrong[flagged].mean() if flagged.any() else np.nan,
        "stated": doubt[flagged].mean() if flagged.any() else np.nan,
    }


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=2, help="how many splits and draws of the noise")
    parser.add_argument("--sets", nargs="+", default=[*SETS, "music-genre"], help=f"also: {OTHER_SETS}")
    arguments = parser.parse_args(argv)
    case = partial(make_case, arguments.data, cache(partial(load, arguments.data)))
    results = {
        rival: common.Results(arguments, "classes_cleanlab"),
        ours: common.Results(arguments, "classes"),
    }
    keys = [
        {"dataset": dataset, "regime": regime, "seed": seed}
        for seed in range(arguments.seeds)
        for dataset in arguments.sets
        for regime in (MUSIC_REGIMES if dataset == "music-genre" else REGIMES)
    ]
    for key in [{"dataset": "music-genre", "regime": "one-vote", "seed": 0}] if arguments.quick else keys:
        for method, kept in results.items():
            kept.run(partial(method, case), **key)

    table = results[rival].frame().merge(results[ours].frame())
    table = table.assign(gain=table["noisyml"] - table["cleanlab"])
    means = table.drop(columns="seed").groupby(["dataset", "regime"], sort=False).mean()
    common.show("Accuracy on the true classes", means[["tuned", "cleanlab", "plain", "noisyml", "gain"]])
    common.show("Average precision in finding wrong classes", means[["ap_cleanlab", "ap_noisyml"]].dropna())
    shares = means.loc[:, "wrong":"stated"].round(3).astype(object)
    common.show("The share of wrong labels, and the flags", shares.fillna("-"))


if __name__ == "__main__":
    main()
