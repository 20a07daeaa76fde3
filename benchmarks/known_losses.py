"""Three cases in which a corrected learner can lose to a plain rival."""

import warnings
from itertools import product

from benchmarks import common, partial
from benchmarks.paper.trials import Split, Trial
from noisyml import IFN, NCPLUG
from noisyml.comparison import compare
from noisyml.cpe import LinearCPE
from noisyml.data import make_f1_task
from noisyml.evaluation import hamming_loss

CASES = ("ridge", "few-rows", "candidates")
TEXT_SETS = ("enron", "bibtex", "tmc2007")
FALSE_POSITIVE_RATES = (0.1, 0.3, 0.5)
FIXED_RIDGES = (1 / 4, 1 / 2, 1, 2, 4)  # times the non-zero features in a row, over the rows
F1_METHODS = ("EFP", "OC-F1", "NCEFP", "NCEFP, estimated")
CANDIDATE_METHODS = ("verified-only", "auto", "auto-one-sided")


def ridge_case(arguments):
    """NCPLUG on sparse text with false tags only."""

    def run(name, rate, trial):
        X, Y, _ = common.load(arguments.data, name)
        X, X_test, Y, Y_test = common.split(X, common.commonest(Y, 3 if arguments.quick else 15), seed=trial)
        noise = IFN(rate, 0.0)
        given = noise.corrupt(Y, random_state=trial)

        def corrected(ridge):
            learner = NCPLUG(noise=noise, cpe=LinearCPE(ridge), random_state=trial)
            return 100 * hamming_loss(Y_test, learner.fit(X, given).predict(X_test))

        plain = NCPLUG(noise=None, random_state=trial).fit(X, given).predict_proba(X_test)
        return {
            "NCPLUG": corrected(None),
            "ridge by log-loss": 100 * hamming_loss(Y_test, plain > (1 + rate) / 2),
            "best fixed ridge": min(corrected(step * (X != 0).sum() / len(Y) ** 2) for step in FIXED_RIDGES),
            "no correction": 100 * hamming_loss(Y_test, plain > 0.5),
        }

    results = common.Results(arguments, "known-losses-ridge")
    for name, rate, trial in cut(arguments, product(TEXT_SETS, FALSE_POSITIVE_RATES, range(3))):
        results.run(run, name=name, rate=rate, trial=trial)
    table = results.frame().drop(columns="trial").groupby(["name", "rate"], sort=False).mean()
    common.show("Hamming loss in %, by the false-positive rate", table, 2)


def few_rows_case(arguments):
    """NCEFP on the synthetic F1 task, with few rows and heavy switching."""
    n_rows, n_test = (200, 200) if arguments.quick else (2_000, 5_000)

    def run(trial):
        X, Y, groups = (task := make_f1_task(n_rows + n_test, trial)).X, task.Y, task.tag_groups
        draw = Trial(Split(X[:n_rows], X[n_rows:], Y[:n_rows], Y[n_rows:], groups), "0.35", trial)
        return {method: draw.run(method, "f1")["score"] for method in F1_METHODS}

    results = common.Results(arguments, "known-losses-few-rows")
    for trial in range(2) if arguments.quick else range(100, 120):  # other draws than the paper's curves
        results.run(run, trial=trial)
    scores = results.frame().drop(columns="trial")
    table = scores.sub(scores["EFP"], axis=0).agg(["mean", "sem"]).T.add_prefix("over EFP, ")
    common.show(f"F1 in %, at {n_rows:,} rows and σ = 0.35", table.assign(F1=scores.mean()), 2)


def candidates_case(arguments):
    """NoisyClassifier on bibtex with very noisy candidates, and a tenth of the rows verified."""
    folds, *limits = partial.SIZES["quick" if arguments.quick else "small"]
    bibtex = {"bibtex": partial.dataset(arguments.data, "bibtex", *limits)}
    result = compare(bibtex, CANDIDATE_METHODS, false_positive=cut(arguments, partial.RATES), cv=folds)
    for metric in ("average_precision", "hamming_loss"):
        common.show(f"Noisy candidates: {metric}", result.means(metric))


def cut(arguments, runs):
    return list(runs)[: 1 if arguments.quick else None]


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    arguments = parser.parse_args(argv)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* fewer than 5 positive")
        for case, run in zip(CASES, (ridge_case, few_rows_case, candidates_case), strict=True):
            if case in arguments.cases:
                run(arguments)


if __name__ == "__main__":
    main()
