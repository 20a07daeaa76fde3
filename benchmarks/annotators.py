"""Several annotators: the consensus, the annotators' rates and training, beside three rivals."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from benchmarks import common, crowds
from noisyml import NoisyClassifier, Votes, estimate_noise
from noisyml.data.crowd import make_votes
from noisyml.estimation.annotators.rates import RATES

# The numbers of votes per row that each set can give.
VOTES_PER_ROW = {
    "conll-crowd": (1, 2, 3),
    "chexpert-reports": (1,),
    "brighter-hin": (1, 2),
    "music-genre": (1, 2, 3),
    "medical-relations": (1, 2, 3),
    "brighter-deu": (1, 2, 3),
    "ecg": (1, 2, 3),
}
METHODS = ["dawid_skene", "crowdlab", "no_features", "ours"]
FEWEST_VOTES, FEWEST_ANNOTATORS = 20, 5  # for a rank correlation
COVERED = [*(f"{rate} held" for rate in RATES), "width"]


def analysis(X, votes, seed, **options):
    return estimate_noise(X, votes, random_state=seed, device="cpu", **options).votes


def majority_errors(votes, reference):
    """The wrong cells of a majority vote, with ties off or broken by a coin, whichever is better."""
    ones, answers = votes.counts()
    wrong, is_tie = votes.majority().values != reference, 2 * ones == answers
    return min(wrong.sum(), wrong[~is_tie].sum() + is_tie.sum() / 2)


def dawid_skene(votes):
    from crowdkit.aggregation import DawidSkene

    table = pd.DataFrame({"task": votes.rows, "worker": votes.annotator_codes})
    tags = [
        DawidSkene(n_iter=100).fit_predict(table.assign(label=given))
        for given in votes.Y.values.T.astype(int)
    ]
    return np.column_stack([tag.sort_index() for tag in tags])


def crowdlab(votes, probabilities):
    from cleanlab.multiannotator import get_label_quality_multiannotator

    table, tags = np.full((len(votes), len(votes.annotator_ids)), np.nan), []
    for given, proba in zip(votes.Y.values.T, probabilities.astype(float).T, strict=True):
        table[votes.rows, votes.annotator_codes] = given
        quiet = {"return_detailed_quality": False, "return_annotator_stats": False, "verbose": False}
        found = get_label_quality_multiannotator(table, np.column_stack([1 - proba, proba]), **quiet)
        tags.append(found["label_quality"]["consensus_label"])
    return np.column_stack(tags)


def real_rates(votes, reference, by):
    """The three rates for each value of ``by``, which broadcasts to votes × tags; NaN without a cell."""
    given, true = votes.Y.values, reference[votes.rows]
    cells = {"error_rate": np.ones_like(true), "false_positive": 1 - true, "false_negative": true}
    sums = pd.DataFrame({rate: part.ravel() for rate, part in cells.items()}, dtype=float)
    by = np.broadcast_to(by, given.shape).ravel()
    return sums.mul((given != true).ravel(), axis=0).groupby(by).sum() / sums.groupby(by).sum()


def coverage(table, real, prefix=""):
    """The share of each rate's ranges that hold the real rate, and the error rate's median width."""
    held = [
        real[rate].between(table[f"{rate}_lower"], table[f"{rate}_upper"])[real[rate].notna()].mean()
        for rate in RATES
    ]
    width = (table["error_rate_upper"] - table["error_rate_lower"]).median()
    return {prefix + name: value for name, value in zip(COVERED, [*held, width], strict=True)}


def rank_correlation(votes, estimated, real):
    enough = np.bincount(votes.annotator_codes) >= FEWEST_VOTES
    return (
        spearmanr(estimated[enough], real[enough]).statistic if enough.sum() >= FEWEST_ANNOTATORS else np.nan
    )


class RealVotes:
    """The runs on real votes. Out-of-fold probabilities are kept on disk, as they take most of the time."""

    def __init__(self, arguments):
        self.data, self.folder = arguments.data, arguments.out / "annotators-proba"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.draw = cache(self._draw)

    def _draw(self, dataset, k, seed):
        crowd = crowds.draw(self.data, dataset, seed, k)
        return (
            crowd.X,
            Votes(crowd.rows, crowd.annotators, crowd.votes, len(crowd.reference)),
            crowd.reference,
        )

    def proba(self, dataset, k, seed):
        path = self.folder / f"{dataset}-{k}-{seed}.npy"
        if not path.exists():
            X, votes, _ = self.draw(dataset, k, seed)
            np.save(path, estimate_noise(X, votes, random_state=seed, device="cpu").proba)
        return np.load(path)

    def rivals(self, dataset, k, seed):
        _, votes, reference = self.draw(dataset, k, seed)
        with warnings.catch_warnings(action="ignore"):
            merged = {"dawid_skene": dawid_skene(votes)}
            if k > 1:
                merged["crowdlab"] = crowdlab(votes, self.proba(dataset, k, seed))
        errors = majority_errors(votes, reference)
        return {name: (labels != reference).sum() / errors for name, labels in merged.items()}

    def ours(self, dataset, k, seed):
        _, votes, reference = self.draw(dataset, k, seed)
        proba, errors = self.proba(dataset, k, seed), majority_errors(votes, reference)
        found = analysis(None, votes, seed, proba=proba)
        who, tags = votes.annotator_codes[:, None], np.arange(votes.shape[1])
        real, real_of_tags = real_rates(votes, reference, who), real_rates(votes, reference, tags)
        by_majority = real_rates(votes, votes.majority().values, who)["error_rate"]
        row = {
            "ours": (found.consensus.values != reference).sum() / errors,
            "no_features": (analysis(None, votes, seed).consensus.values != reference).sum() / errors,
            "wrong": (found.consensus.values != reference).mean(),
            "expected": np.minimum(found.posterior, 1 - found.posterior).mean(),
            "rank": rank_correlation(votes, found.annotators["error_rate"], real["error_rate"]),
            "rank_by_majority": rank_correlation(votes, by_majority, real["error_rate"]) if k > 1 else np.nan,
            **coverage(found.annotators, real, "annotators' "),
            **coverage(found.tags, real_of_tags, "tags' "),
        }
        verified = crowds.verify(reference, seed)
        checked = analysis(None, votes, seed, proba=proba, Y_verified=verified)
        before, after = (
            (each.consensus.values != reference)[np.isnan(verified)].sum() for each in (found, checked)
        )
        return row | {"verified": after / before} | coverage(checked.tags, real_of_tags, "verified ")

    def training(self, dataset, k, seed):
        X, votes, reference = self.draw(dataset, k, seed)
        train, test = common.split(np.arange(len(votes)), seed=seed)

        def test_loss(Y, **options):
            learner = NoisyClassifier(random_state=seed, device="cpu", **options).fit(X[train], Y)
            return np.mean(learner.predict(X[test]) != reference[test])

        return {
            "loss": test_loss(votes[train]),
            "majority_loss": test_loss(votes[train].majority(), noise=None),
        }


def simulated(hard_share, k, features, seed):
    """Coverage of each annotator's rates. They are measured on other rows, so sampling error counts too."""
    X, Y, everything = make_votes(
        21_000, n_annotators=30, votes_per_row=k, hard_share=hard_share, random_state=seed
    )
    rows = slice(1000)
    votes = everything[rows]
    found = analysis(X[rows] if features else None, votes, seed)
    real = (
        real_rates(everything, Y, everything.annotators[:, None])
        .loc[votes.annotator_ids]
        .reset_index(drop=True)
    )
    ratio = (found.consensus.values != Y[rows]).sum() / majority_errors(votes, Y[rows])
    clean = Votes(votes.rows, votes.annotators, Y[votes.rows])
    changed = analysis(X[rows] if features else None, clean, seed).consensus.values != Y[rows]
    return coverage(found.annotators, real) | {"wrong cells": ratio, "changed if clean": changed.mean()}


def show_real_votes(table):
    by_set = table.groupby(["k", "dataset"], sort=False).mean().sort_index(level="k", sort_remaining=False)
    by_set["training"] = by_set["loss"] / by_set["majority_loss"]
    ratios = by_set.reindex(columns=[*METHODS, "verified", "training"])
    common.show("Wrong cells, and test loss, relative to a majority vote", ratios)
    common.show("Mean over the sets", ratios.groupby("k").mean())
    common.show("Worst set", ratios.groupby("k").max())
    common.show("Rank correlation of error rates", by_set[["rank", "rank_by_majority"]].dropna(how="all"))
    common.show("Share of wrong cells, and what the posterior expects", by_set[["wrong", "expected"]])
    for prefix in ("annotators' ", "tags' ", "verified "):
        common.show(
            "Ranges on real votes", by_set[[prefix + name for name in COVERED]].groupby("dataset").mean()
        )


def main(argv=None):
    parser = common.parser(__doc__)
    parts = ["rivals", "ours", "training", "simulated"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts, help="what to run")
    parser.add_argument("--seeds", type=int, default=3, help="how many draws of the votes")
    arguments = parser.parse_args(argv)
    seeds, real, tables = range(1 if arguments.quick else arguments.seeds), RealVotes(arguments), []
    sets = {"ecg": (3,)} if arguments.quick else VOTES_PER_ROW
    for part in arguments.parts:
        results = common.Results(arguments, f"annotators-{part}")
        if part == "simulated":
            cases = [(share, k, features) for share in (0, 0.2) for k in (1, 3) for features in (False, True)]
            for seed in range(1 if arguments.quick else arguments.seeds):
                for hard_share, k, features in cases[-1:] if arguments.quick else cases:
                    results.run(simulated, hard_share=hard_share, k=k, features=features, seed=seed)
            table = results.frame().drop(columns="seed").groupby(["hard_share", "k", "features"]).mean()
            common.show("Annotators' ranges on generated votes", table)
        else:
            for seed in seeds:
                for dataset, counts in sets.items():
                    for k in counts:
                        results.run(getattr(real, part), dataset=dataset, k=k, seed=seed)
            tables.append(results.frame().set_index(["dataset", "k", "seed"]))
    if len(tables) == 3:
        show_real_votes(pd.concat(tables, axis=1))


if __name__ == "__main__":
    main()
