"""Switching noise on Mediamill-17 and digit pairs, known and estimated, and false positives on tmc2007."""

from functools import partial

import numpy as np

from benchmarks import common
from noisyml import IFN, NCEFP, NCOC, NCPLUG, STSN, estimate_noise
from noisyml.data import make_digit_pairs
from noisyml.evaluation import f1_score, hamming_loss


def known_sigma(mediamill, seed):
    X, X_test, Y, Y_test, groups = mediamill
    noise = STSN(groups, 0.6)
    given = noise.corrupt(Y, seed)

    def score(metric, learner):
        return 100 * metric(Y_test, learner.set_params(random_state=seed).fit(X, given).predict(X_test))

    return {
        "F1 NCOC": score(f1_score, NCOC("f1", noise=noise)),
        "F1 NCEFP": score(f1_score, NCEFP(noise=noise)),
        "F1 OC": score(f1_score, NCOC("f1", noise=None, tag_groups=groups)),
        "Hamming NCOC": score(hamming_loss, NCOC(noise=noise)),
        "Hamming BR": score(hamming_loss, NCPLUG(noise=None)),
    }


def sigma_error(sets, name, sigma, seed):
    X, Y, groups = sets[name]
    given = STSN(groups, sigma).corrupt(Y, seed)
    counted = estimate_noise(X, given, "stsn", groups, random_state=seed)
    single = estimate_noise(None, given, "stsn", groups, "argmax", proba=counted.proba)
    used = [Y[:, group].any() for group in groups]
    return {
        key: np.abs(found.noise.sigma - sigma)[used].mean()
        for key, found in (("ours", counted), ("argmax", single))
    }


def false_positives(folder, seed):
    X, Y, _ = common.load(folder, "tmc2007")
    X, X_test, Y, Y_test = common.split(X, common.commonest(Y), seed=seed)
    given = IFN(0.3, 0.0).corrupt(Y, seed)
    models = {"corrected": NCPLUG(random_state=seed), "ignoring": NCPLUG(noise=None, random_state=seed)}
    return {
        key: 100 * hamming_loss(Y_test, model.fit(X, given).predict(X_test)) for key, model in models.items()
    }


def main(argv=None):
    arguments = common.parser(__doc__).parse_args(argv)
    seeds, sigmas = ([0], [0.3]) if arguments.quick else ([0, 1, 2], [0.0, 0.1, 0.2, 0.3, 0.4])
    mediamill = common.mediamill_17(arguments.data)
    if arguments.quick:
        mediamill = (*(part[::10] for part in mediamill[:4]), mediamill[4])
    sets = {
        "Mediamill-17": mediamill[::2],
        "digit pairs": make_digit_pairs(600 if arguments.quick else 10_000, 0),
    }
    known, errors, one_sided = (
        common.Results(arguments, f"groups-{name}") for name in ("known", "sigma", "tmc")
    )
    for seed in seeds:
        known.run(partial(known_sigma, mediamill), seed=seed)
        one_sided.run(partial(false_positives, arguments.data), seed=seed)
        for name in sets:
            for sigma in sigmas:
                errors.run(partial(sigma_error, sets), name=name, sigma=sigma, seed=seed)
    common.show("Mediamill-17, σ = 0.6 known (%)", known.frame().drop(columns="seed").mean(), 2)
    common.show(
        "Mean error of σ", errors.frame().groupby(["sigma", "name"])[["ours", "argmax"]].mean().unstack()
    )
    common.show(
        "tmc2007, a = 0.3 estimated: Hamming loss (%)", one_sided.frame().drop(columns="seed").mean(), 2
    )


if __name__ == "__main__":
    main()
