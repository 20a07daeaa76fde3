"""Macro and micro F1 of NoisyClassifier, against thresholds that are tuned on the given labels.

The rival fits the given labels as they are, and takes the thresholds with the best F1 on its out-of-fold
probabilities. The text sets get slips with a = 0.1 and b = 0.3; the others have one real vote for each row.
"""

from functools import partial

import numpy as np
from sklearn.metrics import f1_score, precision_recall_curve

from benchmarks import common, crowds
from noisyml import IFN, NoisyClassifier
from noisyml.correction.calibration.thresholds import Thresholds

TEXT_SETS = ("enron", "bibtex", "tmc2007")
AVERAGES = ("macro", "micro")


class BothRules(NoisyClassifier):
    """Keeps the thresholds for either loss, which share all their training."""

    def _decision_rule(self, supervision, data, cpe):
        self.held_out = self.coding_.marginals(supervision.held_out_outputs(self.coding_))
        self.rules = {kind: Thresholds.fit(supervision, self.coding_, f"{kind}_f1") for kind in AVERAGES}
        return super()._decision_rule(supervision, data, cpe)


def plain_threshold(given, scores):
    precision, recall, thresholds = precision_recall_curve(given, scores)
    return thresholds[np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])]


def one_case(folder, name, tags, seed):
    verified = None
    if name in TEXT_SETS:
        X, Y, _ = common.load(folder, name)
        Y = (
            common.commonest(Y)
            if tags == "15 commonest"
            else common.commonest(Y, None, crowds.FEWEST_POSITIVES)
        )
        X, X_test, true, true_test = common.split(X, Y, seed=seed)
        given = IFN(0.1, 0.3).corrupt(true, random_state=seed)
    else:
        X, X_test, given, _, true, true_test = crowds.one_vote(folder, name, seed)
        verified = crowds.verify(true, seed)
    plain = BothRules(noise=None, random_state=seed).fit(X, given)
    models = {"noise=None": plain, "ours": BothRules(random_state=seed).fit(X, given)}
    if verified is not None:
        proba = models["ours"].estimate_.proba
        models["verified"] = BothRules(random_state=seed, proba=proba).fit(X, given, verified)
    tuned = {
        "macro": np.array(list(map(plain_threshold, given.T, plain.held_out.T))),
        "micro": plain_threshold(given.ravel(), plain.held_out.ravel()),
    }
    proba, scores = {method: model.predict_proba(X_test) for method, model in models.items()}, {}
    for kind in AVERAGES:
        predicted = {"hamming": proba["ours"] > 0.5, "tuned": proba["noise=None"] >= tuned[kind]}
        predicted |= {
            method: proba[method] > model.rules[kind].thresholds for method, model in models.items()
        }
        for method, tagged in predicted.items():
            scores[f"{kind} {method}"] = f1_score(true_test, tagged, average=kind, zero_division=0)
    return scores


def report(frame):
    for tags, part in frame.groupby("tags", sort=False):
        for kind in AVERAGES:
            table = part.groupby("name", sort=False).mean(numeric_only=True).filter(like=kind).dropna(axis=1)
            table.loc["mean"] = table.mean()
            common.show(f"{kind} F1, {tags}", table.rename(columns=lambda name: name.split()[1]))


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", default=[*crowds.THE_FIVE, *TEXT_SETS])
    arguments = parser.parse_args(argv)
    seeds, sets = ([0], ["chexpert-reports"]) if arguments.quick else (arguments.seeds, arguments.sets)
    results = common.Results(arguments, "macro_f1")
    for seed in seeds:
        for name in sets:
            for tags in ("15 commonest", "all tags") if name in TEXT_SETS else ("real votes",):
                results.run(partial(one_case, arguments.data), name=name, tags=tags, seed=seed)
    report(results.frame())


if __name__ == "__main__":
    main()
