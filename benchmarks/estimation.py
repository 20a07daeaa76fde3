"""Unknown IFN noise on real data: NoisyClassifier against the true rates, cleanlab and ignoring the noise."""

import warnings
from functools import cache, partial

import numpy as np
from cleanlab.count import compute_confident_joint, estimate_latent

from benchmarks import common
from noisyml import NCOC, NCPLUG, NoisyClassifier, estimate_noise
from noisyml.evaluation import f1_score, hamming_loss

VERIFIED_ROWS = 200
RIVALS = ("ours", "verified", "cleanlab", "argmax", "ignore")


def cleanlab_rates(Y, proba):
    """2 × tags: the false-positive and false-negative rates from each tag's confident joint."""
    rates = []
    for given, p in zip(Y.T, proba.T, strict=True):
        joint = compute_confident_joint(given, np.column_stack([1 - p, p]))
        matrix = estimate_latent(joint, given)[1]  # P(given | true), true classes in columns
        rates.append((matrix[1, 0], matrix[0, 1]))
    return np.array(rates).T


def rates_of(noise):
    return np.array([noise.false_positive, noise.false_negative])


def injected(folder, name, regime, seed):
    X, X_test, Y_clean, Y_test, noise, Y = common.noisy_case(folder, name, regime, seed)
    ours = NoisyClassifier(random_state=seed).fit(X, Y)
    Y_verified = np.full(Y.shape, np.nan)
    checked = np.random.default_rng(seed).choice(len(Y), VERIFIED_ROWS, replace=False)
    Y_verified[checked] = Y_clean[checked]
    verified = NoisyClassifier(random_state=seed).fit(X, Y, Y_verified)
    proba = ours.estimate_.proba
    rates = {
        "true": rates_of(noise),
        "ours": rates_of(ours.noise_),
        "verified": rates_of(verified.noise_),
        "cleanlab": cleanlab_rates(Y, proba),
        "argmax": rates_of(estimate_noise(None, Y, proba=proba, method="argmax").noise),
        "ignore": 0 * rates_of(noise),
    }
    # NCPLUG fits the given labels whatever the rates, and cuts at (1 + a − b) / 2.
    given = NCPLUG(noise=None, random_state=seed).fit(X, Y).predict_proba(X_test)
    predicted = {method: given > (1 + a - b) / 2 for method, (a, b) in rates.items()}
    predicted |= {"ours": ours.predict(X_test), "verified": verified.predict(X_test)}
    for_f1 = {
        "ours": NoisyClassifier("f1", noise=ours.noise_, random_state=seed),
        "true": NoisyClassifier("f1", noise=noise, random_state=seed),
        "ignore": NCOC("f1", noise=None, random_state=seed),
    }
    table = ours.estimate_.rates
    return (
        {f"hamming {method}": hamming_loss(Y_test, tags) for method, tags in predicted.items()}
        | {f"error {method}": np.abs(rates[method] - rates["true"]).mean() for method in RIVALS}
        | {
            f"f1 {method}": 100 * f1_score(Y_test, model.fit(X, Y).predict(X_test))
            for method, model in for_f1.items()
        }
        | {
            "upper covers": np.mean(table["upper"] >= rates["true"].T.ravel()),
            "lower covers": np.mean(table["lower"] <= rates["true"].T.ravel()),
            "evidence none": np.mean(table["evidence"] == "none"),
        }
    )


def real_annotators(load, name, seed):
    X, X_test, Y, _, _, consensus = common.split(*load(name), seed=seed)
    models = {"ours": NoisyClassifier(random_state=seed), "ignore": NCPLUG(noise=None, random_state=seed)}
    return {
        method: hamming_loss(consensus, model.fit(X, Y).predict(X_test)) for method, model in models.items()
    }


def report(runs):
    cases = runs.groupby(["regime", "name"], sort=False).mean().drop(columns="seed")
    hamming = cases.filter(like="hamming").rename(columns=lambda column: column.split()[1])
    ratios = hamming.div(hamming["true"], axis=0).drop(columns="true")
    common.show(
        "Hamming loss over NCPLUG's with the true rates", ratios.groupby("regime", sort=False).mean().T
    )
    common.show("Ours over ignoring the noise", (hamming["ours"] / hamming["ignore"]).unstack("regime"))
    common.show("Ours over NCPLUG with the true rates", ratios["ours"].unstack("regime"))
    errors = cases.filter(like="error").groupby("regime", sort=False).mean().T
    common.show("Mean absolute rate error", errors.assign(all=errors.mean(axis=1)))
    for rival in ("true", "ignore"):
        gain = (cases["f1 ours"] - cases[f"f1 {rival}"]).unstack("regime")
        gain.loc["mean"] = gain.mean()
        common.show(f"F1 points, ours less {rival}", gain, 1)
    intervals = cases[["upper covers", "lower covers", "evidence none"]]
    common.show("Share of rates", intervals.groupby("regime", sort=False).mean().T)


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args(argv)
    seeds, sets = ([0], ["emotions"]) if arguments.quick else (arguments.seeds, common.SETS)
    warnings.filterwarnings("ignore", module="cleanlab")
    results = common.Results(arguments, "estimation")
    for seed in seeds:
        for name in sets:
            for regime in common.REGIMES[: 2 if arguments.quick else None]:
                results.run(partial(injected, arguments.data), name=name, regime=regime, seed=seed)
    report(results.frame())
    if not arguments.quick:
        results, load = (
            common.Results(arguments, "annotators"),
            cache(partial(common.brighter, arguments.data)),
        )
        for name in common.BRIGHTER:
            for seed in seeds:
                results.run(partial(real_annotators, load), name=name, seed=seed)
        means = results.frame().groupby("name")[["ours", "ignore"]].mean()
        common.show(
            "BRIGHTER: Hamming loss on the consensus", means.assign(ratio=means.ours / means.ignore), 4
        )


if __name__ == "__main__":
    main()
