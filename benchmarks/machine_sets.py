"""Labels from LLMs, rules and a heuristic, and people's beside them, as one kind of task."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import common, crowds
from benchmarks.texts import ENCODERS, ENGLISH, MULTILINGUAL
from noisyml import Featurizer, NoisyClassifier, NoisyMulticlassClassifier, Votes
from noisyml.labels.classes import as_classes

# Each one's files, and the one source that it takes, if not all.
THE_SEVEN = {
    "babe-gpt4": ("babe-llm", "gpt_4"),
    "babe-13": ("babe-llm", None),
    "morals-llm": ("morals-llm", "gpt_few_shot"),
    "trec-rules": ("trec-rules", None),
    "youtube-rules": ("youtube-rules", None),
    "hausa-rules": ("hausa-rules", "rules"),
    "defects": ("defects", "heuristic"),
}
SETS = THE_SEVEN | {"babe-gpt3.5": ("babe-llm", "gpt_3_5"), "morals-4": ("morals-llm", None)}
MOST_ROWS = 4000


@dataclass(frozen=True)
class Task:
    """A training part with ``Y``, which may be votes, and a test part. Classes are one-hot."""

    X: object
    X_test: object
    Y: np.ndarray | Votes
    reference: np.ndarray
    test_reference: np.ndarray
    is_one_class: bool
    seed: int
    sources: dict | None = None  # every source's labels of the training rows, with NaN where it is silent
    slices: np.ndarray | None = None  # of defects: each training row's release

    @property
    def given(self):
        """The one label, or the majority's. A tied class goes to the first vote."""
        if not isinstance(self.Y, Votes):
            return self.Y
        return (as_classes(self.Y).to_labels() if self.is_one_class else self.Y.majority()).values

    @property
    def model(self):
        return "classes" if self.is_one_class else "ifn"

    def learner(self, **options):
        kind = NoisyMulticlassClassifier if self.is_one_class else NoisyClassifier
        return kind(random_state=self.seed, **options)

    def verified(self, n_rows=crowds.VERIFIED_ROWS, draw=None):
        """The reference on random rows, at most a quarter of them; NaN elsewhere."""
        rng, size = np.random.default_rng([self.seed if draw is None else draw, 1]), len(self.reference)
        rows, verified = (
            rng.choice(size, min(n_rows, size // 4), False),
            np.full(self.reference.shape, np.nan),
        )
        verified[rows] = self.reference[rows]
        return verified

    def loss(self, learner):
        """On the test rows: the Hamming loss, or the share of wrong classes."""
        wrong = learner.predict_with_proba(self.X_test)[0] != self.test_reference
        return wrong.any(axis=1).mean() if self.is_one_class else wrong.mean()

    def wrong(self, labels):
        """Whether each label is wrong: one for each cell, or a column with one for each row."""
        wrong = labels != self.reference
        return wrong.any(axis=1, keepdims=True) if self.is_one_class else wrong

    def doubt(self, posterior):
        """Laid out as ``wrong``: each given label's chance of being wrong."""
        if self.is_one_class:
            return 1 - (posterior * self.given).sum(axis=1, keepdims=True)
        return np.abs(self.given - posterior)

    def fixed(self, posterior):
        """The labels once every flag is accepted. A flagged class becomes the likeliest other one."""
        flagged, given = self.doubt(posterior) >= 0.5, self.given
        other = np.eye(given.shape[1])[(posterior - 2 * given).argmax(axis=1)]
        return np.where(flagged, other if self.is_one_class else 1 - given, given)


@cache
def _read(folder, stem):
    items, votes = (
        pd.read_csv(Path(folder) / "machines" / f"{stem}.{part}.csv.gz", keep_default_na=False, dtype=str)
        for part in ("items", "votes")
    )
    table = pd.concat([votes["tags"], items["gold"]]).str.get_dummies(";").drop(columns="", errors="ignore")
    cells, rows = table.to_numpy(np.uint8), pd.Index(items["id"]).get_indexer(votes["id"])
    return items, Votes(rows, votes["annotator"], cells[: len(votes)], len(items)), cells[len(votes) :]


def _of_source(votes, source):
    labels, own = np.full(votes.shape, np.nan), votes.annotators == source
    labels[votes.rows[own]] = votes.Y.values[own]
    return labels


def _featurized(texts, test_texts, encoder):
    featurizer = Featurizer(text="text", encoder=encoder)
    return featurizer.fit_transform(texts), featurizer.transform(test_texts)


def load(folder, name, seed, with_encoder=False):
    """One of ``SETS``, or of the sets of people's labels."""
    if name not in SETS:
        return _of_people(folder, name, seed, with_encoder)
    stem, source = SETS[name]
    items, votes, reference = _read(folder, stem)
    rows = np.sort(np.random.default_rng(0).permutation(len(items))[:MOST_ROWS])
    train, test = common.split(rows, seed=seed)
    if "text" in items:
        encoder = (MULTILINGUAL if stem == "hausa-rules" else ENGLISH) if with_encoder else None
        X = _featurized(items[["text"]].iloc[train], items[["text"]].iloc[test], encoder)
    else:
        X = [np.load(Path(folder) / "machines" / f"{stem}.features.npy")[part] for part in (train, test)]
    sources = {each: _of_source(votes, each)[train] for each in votes.annotator_ids}
    Y = votes[train] if source is None else sources[source].astype(np.uint8)
    releases = items["id"].str.split("/").str[0].to_numpy()[train] if stem == "defects" else None
    return Task(*X, Y, reference[train], reference[test], stem != "morals-llm", seed, sources, releases)


def _of_people(folder, name, seed, with_encoder):
    X, X_test, Y, _, reference, test_reference = crowds.one_vote(folder, name, seed)
    task = Task(X, X_test, Y, reference, test_reference, False, seed)
    if not (with_encoder and name in ENCODERS):
        return task
    items = pd.read_csv(Path(folder) / "people" / f"{name}.items.csv.gz", keep_default_na=False, dtype=str)
    texts = common.split(items[["text"]].iloc[crowds.draw(folder, name, seed).items], seed=seed)
    X, X_test = _featurized(*texts, ENCODERS[name])
    return replace(task, X=X, X_test=X_test)
