"""How often the 95% intervals hold the true rate, on simulated tags with sharp and with weak features."""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import common
from noisyml import estimate_noise

ROWS, FEATURES, TAGS, VERIFIED_ROWS = 3000, 20, 10, 200


def trial(sharpness, seed):
    rng = np.random.default_rng(seed)
    X, directions = rng.normal(size=(ROWS, FEATURES)), rng.normal(size=(FEATURES, TAGS))
    scores = X @ (directions / np.linalg.norm(directions, axis=0)) - rng.uniform(0, 1, TAGS)
    Y = rng.random(scores.shape) < expit(sharpness * scores)
    noise = common.regime_noise(common.REGIMES[1 + seed % 3], TAGS, seed)
    given, true = noise.corrupt(Y, seed), np.ravel([noise.false_positive, noise.false_negative], "F")
    alone = estimate_noise(X, given, random_state=seed)
    verified = np.where(np.arange(ROWS)[:, None] < VERIFIED_ROWS, Y, np.nan)
    rates, checked = alone.rates, estimate_noise(None, given, proba=alone.proba, Y_verified=verified).rates
    return {
        "sharpness": sharpness,
        "upper bound": np.mean(rates["upper"] >= true),
        "lower bound": np.mean(rates["lower"] <= true),
        "verified, both": np.mean((checked["lower"] <= true) & (true <= checked["upper"])),
        "rate error": np.abs(rates["estimate"] - true).mean(),
    }


def main(argv=None):
    trials = 1 if common.parser(__doc__, data=False).parse_args(argv).quick else 30
    runs = pd.DataFrame([trial(sharpness, seed) for sharpness in (1, 3, 8) for seed in range(trials)])
    common.show(f"Coverage over {2 * TAGS * trials} rates each", runs.groupby("sharpness").mean())


if __name__ == "__main__":
    main()
