"""A planned review against a random sample of the same size, on labels from people and from machines."""

import warnings
from functools import lru_cache, partial

import numpy as np

from benchmarks import common, crowds
from benchmarks.machine_sets import THE_SEVEN, load
from benchmarks.machines import with_means
from benchmarks.people import true_rates
from noisyml import estimate_noise, plan_review
from noisyml.estimation.evidence import EarlierFit
from noisyml.labels.classes import as_classes

# The shares of the usual number of verified rows after which the plan is drawn anew, or the reviewer stops.
WAYS = {"stopping early": (1 / 3,), "one plan": (1,), "rounds": (1 / 3, 2 / 3, 1)}
RANDOM_SAMPLES = 50  # plain counts cost nothing, so their error is averaged over many samples


@lru_cache(1)
def audit(folder, name, seed):
    task = load(folder, name, seed)
    given = as_classes(task.given).to_labels().values if task.is_one_class else task.given
    return task, given, estimate_noise(task.X, given, task.model, random_state=seed)


def rates_of(task, given, rows=slice(None)):
    """In the order of ``estimate.rates``. A sample may hold no row with a rare tag."""
    with np.errstate(invalid="ignore"):
        return true_rates(given[rows], task.reference[rows])[
            slice(1, None, 2) if task.is_one_class else slice(None)
        ]


def review(folder, name, seed, way):
    task, given, estimate = audit(folder, name, seed)
    usual, earlier = (
        min(crowds.VERIFIED_ROWS, len(given) // 4),
        EarlierFit(estimate.proba, estimate.witness, tuple(estimate.tags)),
    )
    answers, rng, n_checked = np.full(given.shape, np.nan), np.random.default_rng(seed), 0
    true, wrong, holds = rates_of(task, given), task.wrong(given), []
    for share in WAYS[way]:
        plan = plan_review(estimate, given, random_state=rng)
        rows, n_checked = plan.rows[: round(share * usual) - n_checked], round(share * usual)
        answers[rows] = task.reference[rows]
        options = {"proba": earlier, "Y_verified": answers, "verified_sampling": plan, "random_state": seed}
        estimate = estimate_noise(task.X, given, task.model, **options)
        rates = estimate.rates
        lower, upper = rates["overall_lower"], rates["overall_upper"]
        holds.append(np.mean((lower <= true + 1e-9) & (true <= upper + 1e-9)))
    counts = [rates_of(task, given, rng.choice(len(given), n_checked, False)) for _ in range(RANDOM_SAMPLES)]
    return {
        "errors found": wrong[~np.isnan(answers[:, 0])].mean() / wrong.mean(),
        "our error": np.abs(rates["estimate"] - true).mean(),
        "counts' error": np.nanmean(np.abs(counts - true)),
        "measured": (rates["evidence"] == "verified").mean(),
        "intervals hold": np.mean(holds),
        "count holds": estimate.errors.lower <= wrong.sum() <= estimate.errors.upper,
    }


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--sets", nargs="+", default=[*crowds.THE_FIVE, *THE_SEVEN])
    arguments = parser.parse_args(argv)
    seeds, sets = ([0], ["chexpert-reports"]) if arguments.quick else (arguments.seeds, arguments.sets)
    results = common.Results(arguments, "review")
    warnings.filterwarnings("ignore", module="noisyml|benchmarks")
    for seed in seeds:
        for name in sets:
            for way in WAYS:
                results.run(partial(review, arguments.data), name=name, seed=seed, way=way)
    for way, runs in results.frame().drop(columns="seed").groupby("way", sort=False):
        table = with_means(runs.drop(columns="way").groupby("name", sort=False).mean())
        table.insert(3, "ratio", table["our error"] / table["counts' error"])
        common.show(f"A planned review: {way}", table)


if __name__ == "__main__":
    main()
