"""Whether what an estimate claims is true, on labels from machines and people; and whether it has cliffs."""

import warnings
from dataclasses import replace
from functools import cache, partial

import numpy as np
from cleanlab.filter import find_label_issues
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import f1_score

from benchmarks import common, crowds, tables
from benchmarks.machine_sets import THE_SEVEN, load
from noisyml import STSN, Votes, estimate_noise

SIZES = (30, 100, 300)
# The set that each panel is, and whether a row keeps only one of its votes.
PANELS = {"babe-13": False, "morals-4": False, "babe-13, one vote": True, "morals-4, one vote": True}
SWITCHED_PAIRS = {"far apart": ([0, 1], [2, 3]), "close": ([0, 5], [1, 2])}  # of scene's tags
SIGMA, FLIPPED_SHARE = 0.25, 0.12
TABLES = (*tables.TABLES, "ring", "band-classes", "digits", "breast-cancer")


@cache
def first_audit(folder, name):
    task = load(folder, name.split(",")[0], 0)
    if PANELS.get(name):
        votes, order = task.Y, np.random.default_rng(0).permutation(len(task.Y.rows))
        kept = order[np.unique(votes.rows[order], return_index=True)[1]]
        task = replace(
            task, Y=Votes(votes.rows[kept], votes.annotators[kept], votes.Y.take(kept), len(votes))
        )
    return task, estimate_noise(task.X, task.Y, task.model, random_state=0)


def audited(folder, name, size, draw):
    task, first = first_audit(folder, name)
    if not size:
        return task, first
    return task, estimate_noise(
        task.X, task.Y, task.model, proba=first.proba, Y_verified=task.verified(size, draw)
    )


def wrong_votes(task):
    wrong = task.reference[task.Y.rows] != task.Y.Y.values
    return wrong.any(axis=1, keepdims=True) if task.is_one_class else wrong


def counts(folder, name, size, draw):
    task, estimate = audited(folder, name, size, draw)
    counts_votes = isinstance(task.Y, Votes) and not task.is_one_class
    wrong, (_, lower, upper) = (
        (wrong_votes(task) if counts_votes else task.wrong(task.given)).sum(),
        estimate.errors,
    )
    return {
        "holds": lower <= wrong <= upper,
        "width": (upper - lower) / wrong,
        "taken for random": estimate.unlike_random is None,
    }


def annotators(folder, name, size, draw):
    task, estimate = audited(folder, name, size, draw)
    table, wrong = estimate.annotators, wrong_votes(task)
    real = np.array([wrong[task.Y.annotators == who].mean() for who in table["annotator"]])
    lower, upper = table["error_rate_lower"], table["error_rate_upper"]
    return {"holds": np.mean((lower <= real) & (real <= upper)), "width": np.median(upper - lower)}


def seeds(folder, name, seed):
    X, Y, _ = common.load(folder, "scene")
    groups = SWITCHED_PAIRS[name]
    rows = np.all([Y[:, group].sum(axis=1) < 2 for group in groups], axis=0)
    others = [[tag] for tag in range(Y.shape[1]) if not any(tag in group for group in groups)]
    given = STSN([*groups, *others], [SIGMA, SIGMA, 0, 0]).corrupt(Y[rows], 0)
    flagged = np.abs(given - estimate_noise(X[rows], given, random_state=seed).posterior) >= 0.5
    return {"flags": flagged.sum(), "F1": f1_score((given != Y[rows]).ravel(), flagged.ravel())}


def flags(folder, name, seed):
    """One class per row, of which a share is flipped to any other."""
    bundled = {"digits": load_digits, "breast-cancer": load_breast_cancer}
    X, true = bundled[name](return_X_y=True) if name in bundled else tables.load(folder, 3000, name)
    true, rng = true if true.ndim == 1 else true[:, 0], np.random.default_rng(seed)
    steps = rng.integers(1, true.max() + 1, len(true)) * (rng.random(len(true)) < FLIPPED_SHARE)
    given = (true + steps) % (true.max() + 1)
    estimate = estimate_noise(X, given, "classes", random_state=seed)
    ours = estimate.posterior[np.arange(len(X)), given] <= 0.5
    theirs = find_label_issues(given, estimate.proba.astype(np.float64), n_jobs=1)
    return {"ours": f1_score(steps > 0, ours), "cleanlab": f1_score(steps > 0, theirs)}


PARTS = {"counts": counts, "annotators": annotators, "seeds": seeds, "flags": flags}


def run_part(arguments, part):
    results, is_quick = common.Results(arguments, f"claims-{part}"), arguments.quick
    run = partial(results.run, partial(PARTS[part], arguments.data))
    if part in ("counts", "annotators"):
        sets = PANELS if part == "annotators" else (*THE_SEVEN, "morals-4", *crowds.THE_FIVE)
        for name in ["hausa-rules"] if is_quick else sets:
            for size in (0, *SIZES):
                for draw in range(1 if is_quick or not size else arguments.draws):
                    run(name=name, size=size, draw=draw)
        for figure in results.frame().columns[3:]:
            table = results.frame().pivot_table(figure, "name", "size", sort=False).astype(float)
            table.loc["mean"] = table.mean()
            common.show(f"The range of {part}, by the verified rows: {figure}", table)
    elif part == "seeds":
        for name in SWITCHED_PAIRS:
            for seed in range(5):
                run(name=name, seed=seed)
        table = results.frame().drop(columns="seed").groupby("name", sort=False).agg(["min", "max"])
        common.show("Flags on scene with two switched pairs, over five seeds", table)
    else:
        for name in TABLES:
            for seed in range(2):
                run(name=name, seed=seed)
        table = results.frame().drop(columns="seed").groupby("name", sort=False).mean()
        table.loc["mean"] = table.mean()
        common.show("F1 of the flags on tables with flipped classes", table)


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--draws", type=int, default=10, help="of each number of verified rows")
    arguments = parser.parse_args(argv)
    warnings.simplefilter("ignore")
    for part in ["counts"] if arguments.quick else arguments.parts:
        run_part(arguments, part)


if __name__ == "__main__":
    main()
