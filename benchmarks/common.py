"""What the benchmarks share: arguments, data sets, noise regimes, resumable results and tables."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split

from noisyml import IFN

SETS = ("scene", "yeast", "emotions", "enron", "bibtex", "tmc2007", "mediamill")
REGIMES = ("clean", "shared", "varied", "partial")
BRIGHTER = ("brighter_hin", "brighter_deu")
EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")
MEDIAMILL_17 = ((30, 2), (67, 68, 97), (82, 76), (78, 21), (73, 58), (23, 56), (90, 42, 93, 11))


def parser(description, data=True):
    arguments = argparse.ArgumentParser(description=description)
    if data:
        arguments.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    arguments.add_argument("--out", type=Path, default=Path("benchmarks/out"), help="where results are kept")
    arguments.add_argument("--quick", action="store_true", help="a tiny run that only shows that it works")
    return arguments


def load(folder, name):
    """X, Y and the publisher's test mask (or None)."""
    with np.load(Path(folder) / f"{name}.npz", allow_pickle=False) as file:
        if "X" in file:
            X = file["X"].astype(np.float32)
        else:
            X = sp.csr_matrix((file["X_data"], file["X_indices"], file["X_indptr"]), tuple(file["X_shape"]))
        return X, file["Y"], file.get("is_test")


def commonest(Y, count=15, min_positives=100):
    positives = Y.sum(axis=0, dtype=np.int64)
    order = np.argsort(-positives, kind="stable")[:count]
    return Y[:, order[positives[order] >= min_positives]]


def split(*arrays, seed):
    """A 70/30 split: each array's training part, then its test part."""
    return train_test_split(*arrays, test_size=0.3, random_state=seed)


def regime_noise(regime, n_tags, seed):
    rng = np.random.default_rng([seed, n_tags])
    zeros = np.zeros(n_tags)
    return {
        "clean": IFN(zeros, zeros),
        "shared": IFN(zeros + 0.1, zeros + 0.3),
        "varied": IFN(rng.uniform(0, 0.2, n_tags), rng.uniform(0.05, 0.45, n_tags)),
        "partial": IFN(rng.uniform(0.1, 0.5, n_tags), zeros),
    }[regime]


def noisy_case(folder, name, regime, seed):
    """X_train, X_test, the clean Y_train and Y_test, the noise model, and the noisy training labels."""
    X, Y, _ = load(folder, name)
    X_train, X_test, Y_train, Y_test = split(X, commonest(Y), seed=seed)
    noise = regime_noise(regime, Y_train.shape[1], seed)
    return X_train, X_test, Y_train, Y_test, noise, noise.corrupt(Y_train, random_state=seed)


def mediamill_17(folder):
    """X_train, X_test, Y_train, Y_test and the groups: rows with a tag, and at most one in each group."""
    X, Y, is_test = load(folder, "mediamill")
    counts = np.column_stack([Y[:, list(group)].sum(axis=1) for group in MEDIAMILL_17])
    keep = counts.max(axis=1) == 1
    Y = Y[:, np.concatenate(MEDIAMILL_17)]
    groups = [part.tolist() for part in np.split(np.arange(17), np.cumsum(list(map(len, MEDIAMILL_17)))[:-1])]
    return X[keep & ~is_test], X[keep & is_test], Y[keep & ~is_test], Y[keep & is_test], groups


def brighter(folder, name):
    """200 SVD components of character TF-IDF, one annotator's labels, and the others' consensus."""
    table = pd.read_csv(Path(folder) / f"{name}.csv.gz", keep_default_na=False)
    grams = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), min_df=2, sublinear_tf=True, dtype=np.float32
    )
    X = TruncatedSVD(200, random_state=0).fit_transform(grams.fit_transform(table["text"]))
    return X, table[list(EMOTIONS)].to_numpy(), table[[f"{tag}_consensus" for tag in EMOTIONS]].to_numpy()


class Results:
    """Finished runs, one JSON line each, so that a benchmark resumes. Delete the file to start afresh."""

    def __init__(self, arguments, name):
        self.path = arguments.out / f"{name}{'-quick' * arguments.quick}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        text = self.path.read_text() if self.path.exists() else ""
        whole = text[: text.rfind("\n") + 1]  # an interruption may have cut the last line
        if whole != text:
            self.path.write_text(whole)
        self.kept = [json.loads(line) for line in whole.splitlines()]
        self.rows = []

    def run(self, function, **key):
        """The dict that ``function(**key)`` returns, with the key, unless it is already on file."""
        row = next((row for row in self.kept if key.items() <= row.items()), None)
        if row is None:
            row = key | function(**key)
            with self.path.open("a") as file:
                file.write(json.dumps(row, default=float) + "\n")
        self.rows.append(row)
        return row

    def frame(self):
        return pd.DataFrame(self.rows)


def timed(function, *args, **kwargs):
    """The result, and the seconds that it took."""
    start = time.perf_counter()
    return function(*args, **kwargs), time.perf_counter() - start


def show(title, table, digits=3):
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)


def generated(n_rows, n_features, n_tags, seed=0, words=None):
    """X, true labels from a sharp logistic model, and given ones with a = 0.1 and b = 0.3, in little memory.

    With ``words``, X is sparse, with that many entries a row and word frequencies that follow Zipf's law.
    """
    rng = np.random.default_rng(seed)
    if words is None:
        X = rng.standard_normal((n_rows, n_features), dtype=np.float32)
    else:
        columns = (n_features ** rng.random(n_rows * words)).astype(np.int32) - 1
        values = np.ones(len(columns), dtype=np.float32)
        X = sp.csr_matrix((values, columns, np.arange(n_rows + 1) * words), (n_rows, n_features))
        X.sum_duplicates()
    weights = rng.standard_normal((n_features, n_tags), dtype=np.float32)
    sample = X[:5000] @ weights
    Y, given = (np.empty((n_rows, n_tags), dtype=np.uint8) for _ in range(2))
    for start in range(0, n_rows, 50_000):
        rows = slice(start, start + 50_000)
        scores = (X[rows] @ weights - sample.mean(axis=0)) / sample.std(axis=0)
        Y[rows] = 6 * (scores - 1) > rng.logistic(size=scores.shape)
        given[rows] = rng.random(scores.shape, dtype=np.float32) < np.where(Y[rows], 0.7, 0.1)
    return X, Y, given
