"""The benchmarks: the project's own on fewer rows, and the situations that a stage guards against.

The cheap ones come first, since a stage that has clearly earned its place is not run on the later ones.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import numpy as np
from scipy.special import expit, softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import cross_val_predict

from benchmarks import annotators, classes, common, crowds, hard_cases
from benchmarks.stages import measures
from benchmarks.stages.measures import Case
from noisyml import IFN, NCEFP, NCOC, NCPLUG, STSN, Votes
from noisyml.data import make_close_calls, make_digit_pairs, make_f1_task, make_mix_ups, make_votes

MOST_ROWS, TEST_ROWS = 3000, 2000


@dataclass(frozen=True)
class Benchmark:
    """``make(folder, seed, *setting)`` gives a ``Case``, and ``measure(case, seed)`` its figures."""

    kind: str
    make: Callable
    settings: list
    measure: Callable = measures.tags

    @property
    def named_settings(self):
        return {", ".join(map(str, setting)): setting for setting in self.settings}


def generated(X, true, seed, noise=None, given=None, **options):
    """All but the last ``TEST_ROWS`` rows are for training."""
    train, test = slice(-TEST_ROWS), slice(-TEST_ROWS, None)
    noise = None if noise is None else noise.for_tags(range(true.shape[1]))
    given = noise.corrupt(true, seed) if given is None else given
    return Case(X[train], given[train], true[train], X[test], true[test], noise, options=options)


def real(X, X_test, given, true, test, noise=None, **options):
    train, rest = slice(MOST_ROWS), slice(TEST_ROWS)
    return Case(X[train], given[train], true[train], X_test[rest], test[rest], noise, options=options)


def rng_of(seed, *setting):
    return np.random.default_rng([seed, *repr(setting).encode()])


def with_verified(make, n_rows):
    def changed(folder, seed, *setting):
        case = make(folder, seed, *setting)
        is_checked = np.arange(len(case.true))[:, None] < min(n_rows, len(case.true) // 4)
        return replace(case, verified=np.where(is_checked, case.true, np.nan))

    return changed


def weak_features(_, seed, n_rows, sharpness, noise):
    X, true = hard_cases.linear_task(n_rows + TEST_ROWS, sharpness, rng_of(seed, n_rows, sharpness))
    return generated(X, true, seed, common.regime_noise(noise, true.shape[1], seed))


def heavy_noise(_, seed, n_rows, draw):
    X, true = hard_cases.linear_task(n_rows + TEST_ROWS, 8, rng := rng_of(seed, n_rows, draw))
    return generated(X, true, seed, IFN(*rng.uniform(0.33, 0.43, 2)))


def few_wide_rows(_, seed, spread):
    X, true = hard_cases.wide_task(450 + TEST_ROWS, spread, np.random.default_rng(seed))
    return generated(X, true, seed, IFN(0.05, 0.2))


def mix_ups(_, seed, n_rows, separation, pattern):
    """Each tag is taken for the next; or only the first; or none; or each, with slips on top."""
    task = make_mix_ups(n_rows + TEST_ROWS, seed, rate=0.2 * (pattern != "none"), separation=separation)
    given = np.where(task.Y_true[:, :1], task.Y, task.Y_true) if pattern == "one way" else task.Y
    given = IFN(0.02, 0.1).corrupt(given, seed) if pattern == "with slips" else given
    return generated(task.X, task.Y_true, seed, given=given)


def frequent_mix_ups(_, seed, n_tags, separation):
    task = make_mix_ups(1000 + TEST_ROWS, seed, n_tags=n_tags, rate=0.35, separation=separation)
    return generated(task.X, task.Y_true, seed, given=task.Y)


def related_tags(_, seed, situation):
    rng, n_rows = rng_of(seed, situation), 2000 + TEST_ROWS
    if situation == "one topic":
        topic = rng.random((n_rows, 1)) < 0.4
        X = topic + 1.5 * rng.normal(size=(n_rows, 1))
        return generated(X, np.tile(topic, 6).astype(np.uint8), seed, IFN(0.05, 0.3))
    if situation.startswith("skipped rows"):
        X, true = hard_cases.linear_task(n_rows, 3 if "weak" in situation else 8, rng)
        return generated(X, true, seed, IFN(0, 0.3), true * (rng.random((n_rows, 1)) > 0.3))
    true = np.eye(6, dtype=np.uint8)[rng.integers(6, size=n_rows)]
    if situation == "one tag or none":
        X = rng.normal(size=(n_rows, 5)) + true[:, :5] * [0.4, 2, 2, 2, 2]
        return generated(X, true[:, :5], seed, IFN(0.02, 0))
    X = rng.normal(size=true.shape) + 1.5 * true
    given = np.where(rng.random((n_rows, 1)) < 0.25, rng.permutation(true), true)
    return generated(X, true, seed, given=given)


def unlike_tags(_, seed, situation):
    """Eight tags, of which the first, or the first half, are unlike the others."""
    rng, n_rows = rng_of(seed, situation), 3000 + TEST_ROWS
    X, is_first, noise = rng.normal(size=(n_rows, 8)), np.arange(8) == 0, IFN(0.1, 0.3)
    logits = 6 * (X - 0.5)
    if situation == "one hard":
        logits[:, 0] = 1.2 * X[:, 0] - 2.5
    elif situation == "one never true":
        logits[:, 0] = -np.inf
    elif situation == "half very rare":
        logits[:, :4], noise = 0.3 * X[:, :4] - 7, IFN(0, 0)
    else:
        is_noisy = is_first if situation == "one noisy" else np.arange(8) < 4
        noise = IFN(0.1 * is_noisy, 0.3 * is_noisy)
    return generated(X, (rng.random(X.shape) < expit(logits)).astype(np.uint8), seed, noise)


def repeated(case, times):
    rows = np.tile(np.arange(len(case.true)), times)
    return replace(case, X=case.X[rows], given=case.given[rows], true=case.true[rows])


def copies(_, seed, sharpness):
    return repeated(weak_features(None, seed, 600, sharpness, "varied"), 5)


def coverage_case(_, seed, sharpness, regime):
    X, true = hard_cases.linear_task(3000 + TEST_ROWS, sharpness, rng_of(seed, sharpness, regime), (20, 10))
    return generated(X, true, seed, common.regime_noise(regime, 10, seed))


def close_calls(_, seed, blur, reluctance):
    task = make_close_calls(2000 + TEST_ROWS, seed, blur=blur, reluctance=reluctance)
    return generated(task.X, task.Y_true, seed, given=task.Y)


def uneven_errors(_, seed, situation):
    """A few rows are tagged at random; or most true tags near the boundary are missed."""
    X, true = hard_cases.linear_task(
        2000 + TEST_ROWS, 1 if "weak" in situation else 50, rng := rng_of(seed, situation), (8, 8)
    )
    if situation.endswith("careless rows"):
        share = 0.01 if "few" in situation else 1 / 30
        given = np.where(rng.random((len(X), 1)) < share, rng.integers(2, size=true.shape), true)
    else:
        true = (X > 0).astype(np.uint8)
        given = true * ((X > 0.7) | (rng.random(X.shape) > 0.8))
    return generated(X, true, seed, given=given, shared_rates=situation.endswith("shared rates"))


def few_positives(_, seed, n_rows):
    """Twenty tags that one row in twenty has, and that depend on three features."""
    rng = rng_of(seed, n_rows)
    X = rng.normal(size=(n_rows + TEST_ROWS, 3))
    true = 1.5 * X @ rng.normal(size=(3, 20)) > 4.5 + rng.logistic(size=(len(X), 20))
    return generated(X, true.astype(np.uint8), seed, IFN(0.1, 0.3))


def all_tags(folder, seed, name, regime):
    """Rare and hard tags too: up to 40 of those with 25 rows."""
    X, Y, _ = common.load(folder, name)
    Y = common.commonest(Y, None, crowds.FEWEST_POSITIVES)
    X, X_test, true, test = common.split(X, Y[:, :: -(-Y.shape[1] // 40)], seed=seed)
    noise = common.regime_noise(regime, true.shape[1], seed)
    return real(X, X_test, noise.corrupt(true, seed), true, test, noise)


def injected(folder, seed, name, regime):
    X, X_test, true, test, noise, given = common.noisy_case(folder, name, regime, seed)
    return real(X, X_test, given, true, test, noise)


def people(folder, seed, name):
    X, X_test, given, _, true, test = crowds.one_vote(folder, name, seed)
    return real(X, X_test, given, true, test)


def switched(folder, seed, name, n_rows, sigma):
    if name == "Mediamill-17":
        X, _, true, _, groups = cached_mediamill(folder)
        rows = np.random.default_rng(seed).permutation(len(true))[: n_rows + TEST_ROWS]
        X, true = X[rows], true[rows]
    elif name == "digit pairs":
        X, true, groups = make_digit_pairs(n_rows + TEST_ROWS, seed)
    else:
        task = make_f1_task(n_rows + TEST_ROWS, seed)
        X, true, groups = task.X, task.Y, task.tag_groups
    return generated(X, true, seed, STSN(groups, sigma), tag_groups=groups)


def known_noise(folder, seed, learner, name, level):
    if isinstance(level, str):
        case = injected(folder, seed, name, level)
    else:  # an estimate of σ tends to be too high
        case = switched(folder, seed, name, 2000, 0.35)
        case.noise = STSN(case.options["tag_groups"], level)
    learners = {"NCPLUG": NCPLUG, "NCEFP": NCEFP, "NCOC": partial(NCOC, "f1")}
    return replace(case, options={"learner": partial(learners[learner], noise=case.noise)})


def slight_noise(folder, seed, name, rate):
    case = injected(folder, seed, name, "clean")
    noise = IFN(rate / 3, rate)
    return replace(case, given=noise.corrupt(case.true, seed), options={"noise": noise})


def tags_by_source(folder, seed, name):
    return injected(folder, seed, name, "shared") if name in common.SETS else people(folder, seed, name)


def generated_votes(_, seed, situation, k, has_features):
    hard_share, n_rows = 0.2 * (situation == "hard rows"), 150 if situation == "few rows" else 1000
    X, true, votes = make_votes(
        n_rows + TEST_ROWS, n_annotators=30, votes_per_row=k, hard_share=hard_share, random_state=seed
    )
    rng = rng_of(seed, situation)
    given = {
        "clean": true[votes.rows],
        "blank votes": votes.Y.values * (rng.random((len(votes.rows), 1)) > 0.3),
        "mostly missed": true[votes.rows] * (rng.random(votes.Y.shape) > 0.7),
    }.get(situation, votes.Y.values)
    votes = Votes(votes.rows, votes.annotators, given)
    train, test = slice(n_rows), slice(n_rows, None)
    long_run = annotators.real_rates(votes, true, votes.annotators[:, None])
    return Case(X[train] if has_features else None, votes[train], true[train], X[test], true[test], long_run)


def real_votes(folder, seed, name, k, has_features):
    crowd = crowds.draw(folder, name, seed, k)
    train, test = common.split(np.arange(len(crowd.reference)), seed=seed)
    train, test = np.sort(train[:MOST_ROWS]), test[:TEST_ROWS]
    votes = Votes(crowd.rows, crowd.annotators, crowd.votes, len(crowd.reference))[train]
    X = crowd.X[train] if has_features else None
    return Case(X, votes, crowd.reference[train], crowd.X[test], crowd.reference[test])


def generated_classes(_, seed, situation, regime):
    """Normal clouds, each on an axis of its own."""
    rng, distance = rng_of(seed, situation, regime), {"weak": 1.0, "learned": 4.0}.get(situation, 3.0)
    shares = {
        "rare": np.r_[np.ones(4), np.full(12, 0.015)],
        "uneven": 0.6 ** np.arange(8),
        "many": np.ones(30),
        "very rare": np.r_[np.ones(4), np.full(30, 0.005)],
    }.get(situation, np.ones(4))
    n_rows = 400 if situation == "copies" else 1200
    true = rng.choice(len(shares), n_rows + TEST_ROWS, p=shares / shares.sum())
    X = rng.normal(size=(len(true), len(shares))) + distance * np.eye(len(shares))[true]
    if situation == "hard large class":
        X[true < 2, :2] = rng.normal(size=(np.sum(true < 2), 2)) + 2 + 0.8 * np.eye(2)[true[true < 2]]
    if regime == "one class":
        given = np.where((true == 0) & (rng.random(len(true)) < 0.4), rng.integers(1, 4, len(true)), true)
    elif regime == "among common":
        given = np.where(true < 4, classes.switch(true % 4, "uniform-10", seed), true)
    else:
        given = classes.switch(true, regime, seed)
    case = generated(X, true, seed, given=given)
    if situation == "learned":  # a flexible classifier's probabilities hold the noise
        matrix = np.array([np.bincount(given[true == each], minlength=4) for each in range(4)])
        case.options["proba"] = softmax(4 * case.X, axis=1) @ (matrix / matrix.sum(axis=1, keepdims=True))
    if situation == "forest":
        forest = ExtraTreesClassifier(30, min_samples_leaf=10, random_state=seed)
        case.options["proba"] = cross_val_predict(forest, case.X, case.given, cv=3, method="predict_proba")
    return replace(repeated(case, 5), noise=0.2) if situation == "copies" else case


def real_classes(folder, seed, name, regime):
    X, X_test, true, test, given, _ = classes.make_case(
        folder, partial(cached_classes, folder), name, regime, seed
    )
    return real(X, X_test, given, true, test)


cached_mediamill, cached_classes = cache(common.mediamill_17), cache(classes.load)


def grid(*axes):
    return list(product(*axes))


SWITCHES = [
    *grid(["F1 task"], [500, 2000], [0.2, 0.35]),
    *grid(["digit pairs"], [300, 1500], [0.0, 0.2, 0.4]),
    *grid(["Mediamill-17"], [3000], [0.0, 0.2, 0.4]),
]
RELATED = ["one topic", "skipped rows", "skipped rows, weak features", "one tag or none", "one tag each"]
UNLIKE = ["one hard", "one never true", "half very rare", "one noisy", "half noisy"]
VOTE_SITUATIONS = ["easy rows", "hard rows", "clean", "blank votes", "mostly missed", "few rows"]
REAL_VOTES = [(name, k) for name, counts in annotators.VOTES_PER_ROW.items() for k in counts]
CLASS_SITUATIONS = [
    ("very rare", "among common"),
    *grid(["weak", "rare", "very rare", "uneven", "hard large class"], ["clean", "uniform-20"]),
    *grid(["learned", "forest"], ["pairs-30", "uniform-30"]),
    *grid(["plain"], ["uniform-2", "pairs-40", "one class"]),
    ("copies", "uniform-20"),
    ("many", "clean"),
    ("many", "one class"),
]
BENCHMARKS = {
    "weak features": Benchmark("tags", weak_features, grid([300, 3000], [0, 0.3, 0.6, 1.0], ["clean"])),
    "heavy noise": Benchmark("tags", heavy_noise, grid([300, 700, 1500], range(4))),
    "mix-ups": Benchmark("swaps", mix_ups, grid([300, 600, 1500], [5], ["each"])),
    "other mix-ups": Benchmark(
        "swaps",
        mix_ups,
        grid([300, 1000], [3.5, 5], ["one way", "with slips"]) + grid([1500], [2, 3.5], ["none"]),
    ),
    "frequent mix-ups": Benchmark("swaps", frequent_mix_ups, grid([2, 3, 6], [3.5, 5])),
    "few wide rows": Benchmark("tags", few_wide_rows, grid([0.25, 0.4, 0.8])),
    "related tags": Benchmark("tags", related_tags, grid(RELATED)),
    "unlike tags": Benchmark("tags", unlike_tags, grid(UNLIKE)),
    "copies": Benchmark("tags", copies, grid([2, 8])),
    "generated votes": Benchmark(
        "votes", generated_votes, grid(VOTE_SITUATIONS, [1, 2], [True, False]), measures.votes
    ),
    "three votes": Benchmark(
        "votes",
        generated_votes,
        grid(["hard rows", "blank votes", "few rows"], [3], [True, False]),
        measures.votes,
    ),
    "generated classes": Benchmark("classes", generated_classes, CLASS_SITUATIONS, measures.classes),
    "groups": Benchmark("groups", switched, SWITCHES, measures.groups),
    "free matrices": Benchmark(
        "matrices", switched, grid(["digit pairs"], [1500], [0.0, 0.2]), measures.matrices
    ),
    "close calls, verified": Benchmark(
        "verified", with_verified(close_calls, 200), grid([0.4, 0.7], [0, 0.4])
    ),
    "uneven errors, verified": Benchmark(
        "verified",
        with_verified(uneven_errors, 100),
        grid(
            [
                "careless rows",
                "weak features, few careless rows",
                "missed near the boundary",
                "missed, shared rates",
            ]
        ),
    ),
    "coverage, verified": Benchmark(
        "verified", with_verified(coverage_case, 200), grid([1, 3, 8], common.REGIMES[1:])
    ),
    "people": Benchmark("swaps", people, grid(crowds.THE_FIVE)),
    "people, verified": Benchmark("verified", with_verified(people, 300), grid(crowds.THE_FIVE)),
    "coverage": Benchmark("tags", coverage_case, grid([1, 3, 8], common.REGIMES[1:])),
    "injected noise": Benchmark("tags", injected, grid(common.SETS, common.REGIMES)),
    "rare tags": Benchmark(
        "tags", all_tags, grid(["enron", "mediamill", "bibtex"], ["clean", "shared", "partial"])
    ),
    "real votes": Benchmark(
        "votes", real_votes, [(*pair, use) for pair in REAL_VOTES for use in (True, False)], measures.votes
    ),
    "real classes": Benchmark(
        "classes",
        real_classes,
        grid(classes.SETS, ["clean", "uniform-20", "pairs-40"])
        + grid(["music-genre"], ["clean", "one-vote"]),
        measures.classes,
    ),
    "F1": Benchmark("f1", slight_noise, grid(["scene", "emotions", "yeast"], [0.05, 0.3]), measures.f1),
    "known noise": Benchmark(
        "known",
        known_noise,
        grid(["NCPLUG"], ["enron", "tmc2007"], ["partial"])
        + grid(["NCEFP", "NCOC"], ["F1 task"], [0.35, 0.39]),
        measures.f1,
    ),
    "thresholds on few rows": Benchmark("thresholds", few_positives, grid([400, 1500]), measures.thresholds),
    "thresholds of rare tags": Benchmark(
        "thresholds",
        all_tags,
        grid(["enron", "mediamill", "bibtex"], ["shared", "varied"]),
        measures.thresholds,
    ),
    "thresholds": Benchmark(
        "thresholds", tags_by_source, grid([*crowds.THE_FIVE, "enron", "tmc2007"]), measures.thresholds
    ),
}
