"""Slices: whether their intervals hold, the gate, and the slices that nobody named."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import common
from benchmarks.machine_sets import load
from noisyml import estimate_noise, plan_review
from noisyml.data.machines import FILLERS, TOPICS
from noisyml.diagnostics import find_slices, slice_errors
from noisyml.features import Featurizer

N_VERIFIED, LIMIT = 300, 0.25
VENDORS = np.array(list("abcde"))
PARTS = ("vendors", "defects", "gate", "rules")


def blobs(rng, n_rows, n_classes, separation):
    true = rng.integers(n_classes, size=n_rows)
    return separation * np.eye(n_classes, 8)[true] + rng.normal(size=(n_rows, 8)), true


def slipped(rng, true, rates, n_classes):
    return (true + (rng.random(len(true)) < rates) * rng.integers(1, n_classes, len(true))) % n_classes


def with_sample(X, given, true, rng, planned=False, by=None, proba=None):
    """The estimate for classes with N_VERIFIED rows."""
    estimate = partial(estimate_noise, X, given, "classes", cpe="linear", proba=proba, random_state=0)
    sampling = plan_review(estimate(), given, N_VERIFIED, rng, by=by) if planned else "random"
    rows = sampling.rows if planned else rng.permutation(len(true))[:N_VERIFIED]
    checked = pd.Series(true, dtype=object).where(np.isin(np.arange(len(true)), rows))
    return estimate(Y_verified=checked, verified_sampling=sampling)


def scored(table, wrong, by):
    real = pd.Series(wrong).groupby(by).mean()[table["value"]].to_numpy()
    return {
        "hold": ((table["lower"] <= real + 1e-9) & (real <= table["upper"] + 1e-9)).mean(),
        "width": (table["upper"] - table["lower"]).mean(),
        "error": (table["estimate"] - real).abs().mean(),
        "first holds": bool(
            (table["lower"] <= real)[real.argmax()] and (real <= table["upper"])[real.argmax()]
        ),
        "worst first": real.argmax() == 0,
    }


def vendors(case, seed):
    """Five vendors with 10% wrong. One has 20%, or else also errs on a whole region of the features."""
    rng = np.random.default_rng(seed)
    (X, true), vendor = blobs(rng, 4000, 4, 2.5), rng.choice(VENDORS, 4000)
    given = slipped(rng, true, np.where((vendor == "c") & (case != "consistent"), 0.2, 0.1), 4)
    if case == "consistent":
        X[vendor == "c", 7] += 4
        given = np.where((vendor == "c") & (X[:, 6] > 0.5), 0, given)
    estimate = with_sample(X, given, true, rng, case == "planned", {"vendor": vendor})
    return scored(slice_errors(estimate, {"vendor": vendor}), given != true, vendor)


def defects(folder, case, seed):
    task = load(folder, "defects", seed)
    verified = task.verified() if case == "verified" else None
    estimate = estimate_noise(
        task.X, task.Y, task.model, cpe="linear", Y_verified=verified, random_state=seed
    )
    wrong = task.wrong(task.given).reshape(len(task.slices), -1).mean(axis=1)
    return scored(slice_errors(estimate, {"release": task.slices}), wrong, task.slices)


def gate(case, seed):
    """Three batches, of which the last has half its classes wrong; or all have 22%. Nothing is verified."""
    n_classes, separation, kind = case.split()
    rng, batch = np.random.default_rng(seed), np.repeat(list("abc"), 1000)
    X, true = blobs(rng, 3000, int(n_classes), float(separation))
    given = slipped(rng, true, np.where(batch == "c", 0.5, 0.05) if kind == "bad" else 0.22, int(n_classes))
    estimate = estimate_noise(X, given, "classes", cpe="linear", random_state=0)
    lower = max(slice_errors(estimate, {"batch": batch})["lower"].max(), estimate.errors.lower / len(true))
    return {"stopped": lower > LIMIT, "highest lower end": lower}


def rules(case, seed):
    """Texts with 8% slips. A rule gives the first class to the rows with "voucher", if any."""
    rng, share = np.random.default_rng(seed), float(case.split("%")[0]) / 100
    true, topics = rng.integers(3, size=3000), [words.split() for words in TOPICS.values()]
    rare = [f"w{number}" for number in range(300)]
    fires = (true == 2) & (rng.random(3000) < 3 * share)
    texts = [
        " ".join(
            [*rng.choice(topics[own], 2), *rng.choice(np.ravel(topics), 2), *rng.choice(FILLERS.split(), 4)]
        )
        + " ".join(["", *rng.choice(rare, 4), *["voucher"] * int(is_hit)])
        for own, is_hit in zip(true, fires, strict=True)
    ]
    given = np.where(fires, 0, slipped(rng, true, 0.08, 3))
    X = Featurizer().fit_transform(pd.DataFrame({"text": texts}))
    found = find_slices(with_sample(X, given, true, rng, "planned" in case), texts=texts)[:3]
    is_rule = found["value"].str.contains("voucher").astype(bool)
    size = found["wrong_rows"][is_rule].max() / fires.sum() if is_rule.any() else np.nan
    return {"rule found": is_rule.any(), "another found": (~is_rule).any(), "size, over the real": size}


def main(argv=None):
    parser = common.parser(__doc__)
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    arguments = parser.parse_args(argv)
    runs = {
        "vendors": (vendors, ["random", "planned", "consistent"]),
        "defects": (partial(defects, arguments.data), ["verified", "unverified"]),
        "gate": (
            gate,
            [f"{features} {kind}" for kind in ("bad", "below") for features in ("4 2.5", "2 1.8")],
        ),
        "rules": (rules, ["5%", "3%", "5% planned", "0%", "0% planned"]),
    }
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        (function, cases), results = runs[part], common.Results(arguments, f"slices-{part}")
        for seed in range(1 if arguments.quick else arguments.draws):
            for case in cases[:1] if arguments.quick else cases:
                results.run(function, case=case, seed=seed)
        common.show(
            part.capitalize(), results.frame().drop(columns="seed").groupby("case", sort=False).mean()
        )


if __name__ == "__main__":
    main()
