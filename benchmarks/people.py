"""Labels that people gave: ranges, flags, scores and training, beside cleanlab and ignoring the noise."""

import warnings
from functools import partial

import numpy as np
from cleanlab.filter import find_label_issues
from sklearn.metrics import average_precision_score

from benchmarks import common, crowds
from noisyml import NoisyClassifier
from noisyml.evaluation import corrected_score, hamming_loss

TRAINING = ["ours", "cleanlab", "ours, verified", "verified alone", "reference"]


def true_rates(Y, reference):
    """In the order of ``estimate.rates``."""
    errors = [(reference < Y).sum(axis=0), (reference > Y).sum(axis=0)]
    return np.ravel([errors[0] / (reference == 0).sum(axis=0), errors[1] / reference.sum(axis=0)], "F")


def cleanlab_flags(Y, proba):
    """Rows × tags. Its multi-label filter does the same, and reports a row if any of its cells is flagged."""
    pairs = np.stack([1 - proba, proba], axis=2).astype(np.float64)
    return np.column_stack(
        [find_label_issues(Y[:, tag].astype(int), pairs[:, tag], n_jobs=1) for tag in range(Y.shape[1])]
    )


def ranges(estimate, Y, reference):
    rates, true, errors = estimate.rates, true_rates(Y, reference), estimate.errors
    return {
        "hold": np.mean((rates["overall_lower"] <= true) & (true <= rates["overall_upper"])),
        "width": np.mean(rates["overall_upper"] - rates["overall_lower"]),
        "count holds": errors.lower <= np.sum(reference != Y) <= errors.upper,
    }


def flags(estimate, Y, reference, rows):
    """How well the posterior finds the errors of these rows."""
    wrong, chance = (reference != Y)[rows], np.abs(Y - estimate.posterior)[rows]
    flagged, self_confidence = chance >= 0.5, np.abs(Y - estimate.proba)[rows]
    ours, theirs = (average_precision_score(wrong.ravel(), s.ravel()) for s in (chance, self_confidence))
    return {
        "AP": ours,
        "AP gain": ours - theirs,
        "stated": chance[flagged].mean() if flagged.any() else np.nan,
        "precision": wrong[flagged].mean() if flagged.any() else np.nan,
        "removed": errors_removed(flagged, wrong),
    }


def errors_removed(flagged, wrong):
    """The share of the errors that accepting all flags removes, net of the new ones that it makes."""
    return ((flagged & wrong).sum() - (flagged & ~wrong).sum()) / wrong.sum()


def scores(model, X_test, Y_test, reference, seed):
    """How far each way of scoring is from the F1 on the reference, and whether its interval holds that."""
    predicted = model.predict(X_test)
    true = corrected_score(reference, predicted, None, "f1")
    found = {
        "given": corrected_score(Y_test, predicted, None, "f1"),
        "slips": corrected_score(Y_test, predicted, model.noise_, "f1"),
        "verified": corrected_score(Y_test, predicted, None, "f1", Y_verified=crowds.verify(reference, seed)),
    }
    return {f"score error, {way}": abs(score - true) for way, score in found.items()} | {
        f"score holds, {way}": score.conf_int()[0] <= true <= score.conf_int()[1]
        for way, score in found.items()
    }


def one_set(folder, name, seed):
    X, X_test, Y, Y_test, reference, test_reference = crowds.one_vote(folder, name, seed)
    verified = crowds.verify(reference, seed)
    unchecked, plain = np.isnan(verified[:, 0]), partial(NoisyClassifier, noise=None, random_state=seed)
    alone = NoisyClassifier(random_state=seed).fit(X, Y)
    proba = alone.estimate_.proba
    helped = NoisyClassifier(random_state=seed, proba=proba).fit(X, Y, verified)
    theirs = cleanlab_flags(Y, proba)
    models = {
        "ours": alone,
        "cleanlab": plain().fit(X, np.where(theirs, np.nan, Y)),
        "ours, verified": helped,
        "verified alone": plain().fit(X[~unchecked], reference[~unchecked]),
        "reference": plain().fit(X, reference),
    }
    ignoring = hamming_loss(test_reference, plain().fit(X, Y).predict(X_test))
    found = {way: hamming_loss(test_reference, m.predict(X_test)) / ignoring for way, m in models.items()}
    for prefix, estimate in (("unverified", alone.estimate_), ("verified", helped.estimate_)):
        measures = ranges(estimate, Y, reference) | flags(estimate, Y, reference, unchecked)
        found |= {f"{prefix}: {measure}": value for measure, value in measures.items()}
    removed = errors_removed(theirs[unchecked], (reference != Y)[unchecked])
    found |= {"ignoring": ignoring, "unverified: cleanlab removed": removed}
    return found | scores(helped, X_test, Y_test, test_reference, seed)


def report(runs):
    table = runs.groupby("name", sort=False).mean().drop(columns="seed")
    table.loc["mean"] = table.mean()
    for prefix in ("unverified", "verified"):
        part = table.filter(regex=f"^{prefix}: ").rename(columns=lambda column: column.split(": ")[1])
        common.show(f"Ranges, and flags on unchecked rows: {prefix}", part)
    common.show("Hamming loss relative to ignoring the noise", table[["ignoring", *TRAINING]])
    common.show("F1 measured on the test rows", table.filter(like="score"))


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", default=crowds.THE_FIVE)
    arguments = parser.parse_args(argv)
    seeds, sets = ([0], ["chexpert-reports"]) if arguments.quick else (arguments.seeds, arguments.sets)
    warnings.filterwarnings("ignore", module="cleanlab")
    results = common.Results(arguments, "people")
    for name in sets:
        for seed in seeds:
            results.run(partial(one_set, arguments.data), name=name, seed=seed)
    report(results.frame())


if __name__ == "__main__":
    main()
