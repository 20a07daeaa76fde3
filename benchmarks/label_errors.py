"""Ranking wrong labels: our posterior against cleanlab's self-confidence, on the same probabilities."""

from functools import cache, partial

import numpy as np
from cleanlab.rank import get_self_confidence_for_each_label
from sklearn.metrics import average_precision_score

from benchmarks import common
from noisyml import estimate_noise, find_label_errors

MEASURES = ["ours", "self_confidence", "gain", "precision", "stated", "recall"]


def self_confidence(Y, proba):
    """cleanlab's score for every cell, each tag being a binary problem; low means suspect."""
    pairs = np.stack([1 - proba.ravel(), proba.ravel()], axis=1)
    return get_self_confidence_for_each_label(Y.ravel().astype(int), pairs)


def score(X, Y, Y_true, seed):
    """Average precision over all cells, and how the cells flagged at the default threshold turn out."""
    estimate = estimate_noise(X, Y, random_state=seed)
    cells = find_label_errors(None, Y, estimate=estimate, min_probability=0)
    wrong = Y_true != Y
    found, flagged = wrong[cells["row"], cells["tag"]], cells["probability"].to_numpy() >= 0.5
    ours = average_precision_score(found, cells["probability"])
    theirs = average_precision_score(wrong.ravel(), -self_confidence(Y, estimate.proba.astype(np.float64)))
    return {
        "ours": ours,
        "self_confidence": theirs,
        "gain": ours - theirs,
        "precision": found[flagged].mean() if flagged.any() else np.nan,
        "stated": cells["probability"][flagged].mean(),
        "recall": found[flagged].sum() / found.sum(),
    }


def main(argv=None):
    arguments = common.parser(__doc__).parse_args(argv)
    results = common.Results(arguments, "label_errors")
    brighter = cache(partial(common.brighter, arguments.data))

    def injected(dataset, regime, seed):
        X, _, Y_true, _, _, Y = common.noisy_case(arguments.data, dataset, regime, seed)
        return score(X, Y, Y_true, seed)

    def annotated(dataset, regime, seed):
        return score(*brighter(dataset), seed)

    for seed in range(1 if arguments.quick else 3):
        for dataset in ["emotions"] if arguments.quick else common.SETS:
            for regime in ("shared", "varied", "partial"):
                results.run(injected, dataset=dataset, regime=regime, seed=seed)
        for dataset in () if arguments.quick else common.BRIGHTER:
            results.run(annotated, dataset=dataset, regime="annotator", seed=seed)

    table = results.frame()
    real = table["regime"] == "annotator"
    common.show("Injected noise, by regime", table[~real].groupby("regime", sort=False)[MEASURES].mean())
    common.show("Injected noise, by data set", table[~real].groupby("dataset", sort=False)[MEASURES].mean())
    common.show("Injected noise, mean", table.loc[~real, MEASURES].mean())
    if real.any():
        common.show("One annotator against the others", table[real].groupby("dataset")[MEASURES].mean())


if __name__ == "__main__":
    main()
