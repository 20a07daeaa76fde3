"""Generated cases that invite a wrong answer: weak features, heavy noise, mix-ups, few rows."""

import warnings

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks import common
from benchmarks.people import cleanlab_flags
from noisyml import IFN, NoisyClassifier, estimate_noise
from noisyml.data import make_mix_ups
from noisyml.evaluation import hamming_loss

TEST_ROWS = 3000


def linear_task(n_rows, sharpness, rng, sizes=None):
    """X and true labels, with 5 to 20 features and 2 to 8 tags unless ``sizes`` gives both."""
    n_features, n_tags = sizes or (rng.integers(5, 21), rng.integers(2, 9))
    X, directions = rng.normal(size=(n_rows, n_features)), rng.normal(size=(n_features, n_tags))
    scores = X @ (directions / np.linalg.norm(directions, axis=0)) - rng.uniform(0, 0.8, n_tags)
    return X, (rng.random(scores.shape) < expit(sharpness * scores)).astype(np.uint8)


def weak_features(setting, seed):
    X, Y = linear_task(3000, setting, np.random.default_rng(seed))
    chance = np.abs(Y - estimate_noise(X, Y, random_state=seed).posterior)
    return {"% above 0.5": 100 * np.mean(chance >= 0.5), "% above 0.9": 100 * np.mean(chance > 0.9)}


def heavy_noise(setting, seed):
    rng = np.random.default_rng([seed, setting])
    X, Y = linear_task(setting + TEST_ROWS, 8, rng)
    given = IFN(*rng.uniform(0.33, 0.43, 2)).corrupt(Y[:setting], seed)
    ours, ignoring = (
        hamming_loss(
            Y[setting:],
            NoisyClassifier(noise=noise, random_state=seed).fit(X[:setting], given).predict(X[setting:]),
        )
        for noise in ("auto", None)
    )
    return {"over ignoring": ours / ignoring}


def flag_scores(X, Y, Y_true, seed):
    """The F1 of the flagged rows. cleanlab gets the better of our probabilities and scikit-learn's."""
    estimate, folds = estimate_noise(X, Y, random_state=seed), KFold(5, shuffle=True, random_state=seed)
    plain = [
        cross_val_predict(LogisticRegression(), X, y, cv=folds, method="predict_proba")[:, 1] for y in Y.T
    ]

    def score(flagged):
        return f1_score((Y_true != Y).any(axis=1), flagged.any(axis=1))

    return {
        "ours": score(np.abs(Y - estimate.posterior) >= 0.5),
        "cleanlab": max(score(cleanlab_flags(Y, proba)) for proba in (estimate.proba, np.transpose(plain))),
    }


def mix_ups(setting, seed):
    task = make_mix_ups(setting, seed)
    return flag_scores(task.X, task.Y, task.Y_true, seed)


def wide_task(n_rows, spread, rng):
    """X and true labels: unit vectors of 384 features around three centres, as an encoder gives them."""
    Y = np.eye(3, dtype=np.uint8)[rng.integers(3, size=n_rows)]
    X = spread * Y @ rng.normal(size=(3, 384)) + rng.normal(size=(n_rows, 384))
    return X / np.linalg.norm(X, axis=1, keepdims=True), Y


def few_wide_rows(setting, seed):
    X, Y_true = wide_task(450, setting, np.random.default_rng(seed))
    return flag_scores(X, IFN(0.05, 0.2).corrupt(Y_true, seed), Y_true, seed)


CASES = {
    "Clean labels that are flagged, by the features' sharpness": (weak_features, (0.3, 0.6, 1.0), 5),
    "Hamming loss under heavy noise, by rows": (heavy_noise, (300, 700, 1500), 15),
    "F1 of the flags under mix-ups, by rows": (mix_ups, (300, 600, 1500), 5),
    "F1 of the flags on few wide rows, by the centres' spread": (few_wide_rows, (0.25, 0.4, 0.8), 5),
}


def main(argv=None):
    arguments = common.parser(__doc__, data=False).parse_args(argv)
    warnings.filterwarnings("ignore", module="cleanlab")
    for title, (case, settings, n_seeds) in CASES.items():
        results = common.Results(arguments, case.__name__)
        for setting in settings[: 1 if arguments.quick else None]:
            for seed in range(1 if arguments.quick else n_seeds):
                results.run(case, setting=setting, seed=seed)
        common.show(
            title, results.frame().drop(columns="seed").groupby("setting").agg(["mean", "min", "max"])
        )


if __name__ == "__main__":
    main()
