"""A planned review against a random sample of the same size, on the sets with real votes."""

from functools import cache, partial

import numpy as np

from benchmarks import common, crowds
from benchmarks.people import true_rates
from noisyml import estimate_noise, plan_review

STOPS = (1 / 3, 1)  # where the reviewer stops, as a share of the usual number of verified rows
RANDOM_SAMPLES = 50  # plain counts cost nothing, so their error is averaged over many samples


@cache
def audit(folder, name, seed):
    X, _, Y, _, reference, _ = crowds.one_vote(folder, name, seed)
    return Y, reference, estimate_noise(X, Y, random_state=seed)


def review(folder, name, seed, draw, stop):
    Y, reference, first = audit(folder, name, seed)
    size, true = round(stop * min(crowds.VERIFIED_ROWS, len(Y) // 4)), true_rates(Y, reference)
    plan, answers = plan_review(first, Y, random_state=100 * seed + draw), np.full(Y.shape, np.nan)
    rows, rng = plan.rows[:size], np.random.default_rng([seed, draw])
    answers[rows] = reference[rows]
    estimate = estimate_noise(None, Y, proba=first.proba, Y_verified=answers, verified_sampling=plan)
    rates, wrong = estimate.rates, reference != Y
    with np.errstate(invalid="ignore"):  # a sample may hold no row with a rare tag
        counts = [
            true_rates(Y[s], reference[s])
            for s in (rng.choice(len(Y), size, False) for _ in range(RANDOM_SAMPLES))
        ]
    return {
        "errors found": wrong[rows].mean() / wrong.mean(),
        "our error": np.abs(rates["estimate"] - true).mean(),
        "counts' error": np.nanmean(np.abs(counts - true)),
        "intervals hold": np.mean((rates["lower"] <= true) & (true <= rates["upper"])),
        "count holds": estimate.errors.lower <= wrong.sum() <= estimate.errors.upper,
    }


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", default=crowds.THE_FIVE)
    arguments = parser.parse_args(argv)
    seeds, sets = ([0], ["chexpert-reports"]) if arguments.quick else (arguments.seeds, arguments.sets)
    results = common.Results(arguments, "review")
    for name in sets:
        for seed in seeds:
            for draw in range(1 if arguments.quick else 3):
                for stop in STOPS:
                    results.run(partial(review, arguments.data), name=name, seed=seed, draw=draw, stop=stop)
    for stop, runs in results.frame().drop(columns=["seed", "draw"]).groupby("stop"):
        table = runs.drop(columns="stop").groupby("name", sort=False).mean()
        table.insert(3, "ratio", table["our error"] / table["counts' error"])
        table.loc["mean"] = table.mean()
        common.show(f"A planned review of {stop:.0%} of the usual rows", table)


if __name__ == "__main__":
    main()
