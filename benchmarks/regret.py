"""What wrong rates cost: the measured regret, the data bound and the forecast, against clean test labels."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks import common
from noisyml import IFN, NCPLUG, STSN, estimate_noise
from noisyml.diagnostics import data_bound, measured_regret, plug_in_algorithm, rate_cost, sensitivity
from noisyml.diagnostics.bounds.decisions import plug_in
from noisyml.diagnostics.bounds.given_rates import read_boxes
from noisyml.diagnostics.bounds.rate_cost import NEGLIGIBLE
from noisyml.estimation.tags.bayes import state_probabilities
from noisyml.losses import as_loss

SETS = ("tmc2007", "bibtex", "enron", "mediamill-17")
REGIMES = ("shared", "varied")
LOSSES = ("hamming", "f1")
# A wrong estimate has a + e and b − 2e, or σ + 2e, so that the errors move the threshold together. Its
# intervals are just wide enough to hold the truth, which is the hardest case for a bound.
ERRORS = (-0.05, -0.025, 0.025, 0.05)
GROSS_ERRORS = (
    -0.1,
    0.1,
)  # for the measured Hamming loss alone, to show how its accuracy grows with the cost
CHECKED = 300
MOST_TEST_ROWS = 5000
STEPS = np.linspace(0.1, 1, 10)  # of the way to each corner, in the search for the worst Hamming loss


def true_loss(true, states, blocks, loss):
    """The loss on clean labels of the plug-in decisions that ``blocks`` make of the given ``states``."""
    predicted = plug_in(as_loss(loss), blocks, states)
    wrong, sizes = (predicted != true).sum(axis=1), predicted.sum(axis=1) + true.sum(axis=1)
    return (wrong / (true.shape[1] if loss == "hamming" else np.maximum(sizes, 1))).mean()


class Case:
    """A data set with injected noise. Its probabilities are fitted once, and kept on file."""

    def __init__(self, arguments, name, regime, seed):
        if name == "mediamill-17":
            X, X_test, self.true, test_true, groups = common.mediamill_17(arguments.data)
            varied = np.random.default_rng(seed).uniform(0.05, 0.35, len(groups))
            self.noise = STSN(groups, varied if regime == "varied" else np.full(len(groups), 0.2))
            self.given = self.noise.corrupt(self.true, random_state=seed)
            self.options = {"model": "stsn", "tag_groups": groups}
        else:
            parts = common.noisy_case(arguments.data, name, regime, seed)
            X, X_test, self.true, test_true, self.noise, self.given = parts
            self.options = {}
        path = arguments.out / "regret-probabilities" / f"{name}-{regime}-{seed}.npz"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            out_of_fold = estimate_noise(X, self.given, random_state=seed, **self.options).proba
            test = NCPLUG(noise=None, random_state=seed).fit(X, self.given).predict_proba(X_test)
            np.savez(path, out_of_fold=out_of_fold, test=test.astype(np.float32))
        rng = np.random.default_rng(seed)
        self.check_order, kept = (
            rng.permutation(len(self.true)),
            rng.permutation(len(test_true))[:MOST_TEST_ROWS],
        )
        with np.load(path) as file:
            self.proba, test, self.test_true = file["out_of_fold"], file["test"][kept], test_true[kept]
        self.states, self.test_states = (
            [state_probabilities(block, proba) for block in self.noise.blocks] for proba in (self.proba, test)
        )
        self.estimate = cache(self._estimate)
        self.best_loss = cache(partial(true_loss, self.test_true, self.test_states, self.noise.blocks))
        self.best_training_loss = cache(partial(true_loss, self.true, self.states, self.noise.blocks))

    def _estimate(self, n_checked):
        verified = np.where(self.check_order[:, None] < n_checked, self.true, np.nan) if n_checked else None
        return estimate_noise(None, self.given, proba=self.proba, Y_verified=verified, **self.options)

    def real_cost(self, blocks, loss):
        """The test loss of deciding with ``blocks``, less that of deciding with the true rates."""
        return true_loss(self.test_true, self.test_states, blocks, loss) - self.best_loss(loss)

    def wrong_rates(self, error):
        """A table of wrong rates, with the truth at an end of each interval."""
        if isinstance(self.noise, IFN):
            true = np.ravel([self.noise.false_positive, self.noise.false_negative], "F")
            shifts = np.resize([error, -2 * error], len(true))
        else:
            true, shifts = self.noise.sigma, 2 * error
        used, reach = (true + shifts).clip(0), abs(shifts)
        names = self.estimate(0).rates[["target", "parameter"]]
        return names.assign(estimate=used, lower=(used - reach).clip(0), upper=used + reach)

    def worst_cost(self, boxes, loss):
        """The largest real cost of rates in the boxes: per block for Hamming loss, else at four corners."""
        corners = [box.four_corners() for box in boxes]
        if loss == "f1":
            moved = (
                [replace(box.block, matrix=own[at]) for box, own in zip(boxes, corners, strict=True)]
                for at in (range(4) if isinstance(self.noise, IFN) else (0, 3))
            )
            return max(self.real_cost(blocks, loss) for blocks in moved)
        wrong = 0
        for box, own, states in zip(boxes, corners, self.test_states, strict=True):
            block = box.block
            matrices = (block.matrix + STEPS[:, None, None, None] * (own - block.matrix)).reshape(
                -1, *own.shape[1:]
            )
            q = states @ (np.linalg.inv(matrices) @ block.states)
            predicted = (q > 0.5) & (q == q.max(axis=2, keepdims=True))
            wrong += (predicted != self.test_true[:, block.columns]).sum(axis=(1, 2)).max()
        return wrong / self.test_true.size - self.best_loss(loss)


def measure(case, loss, error):
    """A wrong estimate's cost: real, measured, and as the training rows' clean labels would show it."""
    used = read_boxes(case.wrong_rates(error))[0]
    return {
        "real": case.real_cost(used.blocks, loss),
        "measured": float(measured_regret(case.estimate(0), case.given, case.noise, used, loss=loss)),
        "clean": true_loss(case.true, case.states, used.blocks, loss) - case.best_training_loss(loss),
    }


def trial(case, loss, rates):
    """``rates`` is an error, "anchors" for the estimate from the given labels, or "checked"."""
    estimate = case.estimate(CHECKED * (rates == "checked"))
    table = estimate.rates if isinstance(rates, str) else case.wrong_rates(rates)
    used, boxes, _ = read_boxes(table)
    bound = data_bound(estimate, case.given, loss=loss, rates=table)
    figures = (
        {"real": case.real_cost(used.blocks, loss)} if isinstance(rates, str) else measure(case, loss, rates)
    )
    return figures | {
        "bound": bound.at_most,
        "calibrated": bound.calibrated,
        "worst": case.worst_cost(boxes, loss),
        "sharp": sensitivity(plug_in_algorithm(used, loss), table, loss=loss, per_target=False)[
            "sharp_total"
        ][0],
    }


def forecasts(case, loss):
    """The likely cost with 0, 300 and 600 checked rows, and what each step forecast for the next."""
    costs = [
        rate_cost(case.estimate(step * CHECKED), case.given, loss=loss, n_checked=[CHECKED] * (step < 2))
        for step in range(3)
    ]
    real = [case.real_cost(case.estimate(step * CHECKED).noise.blocks, loss) for step in range(3)]
    return {
        "steps": [
            {
                "checked": step * CHECKED,
                "before": costs[step].likely,
                "forecast": costs[step].forecast["likely"].iloc[-1],
                "after": costs[step + 1].likely,
                "real before": real[step],
                "real after": real[step + 1],
            }
            for step in range(2)
        ]
    }


def gaps(runs):
    gap = (runs["measured"] - runs["real"]).abs().mean()
    return pd.Series(
        {
            "real": runs["real"].mean(),
            "gap": gap,
            "|real|": runs["real"].abs().mean(),
            "gap / real": gap / runs["real"].mean(),
            "gap / |real|": gap / runs["real"].abs().mean(),
            "gap with clean labels": (runs["clean"] - runs["real"]).abs().mean(),
        }
    )


def bounds(runs):
    return pd.Series(
        {
            "cases": len(runs),
            "holds": (runs["bound"] >= runs["real"]).mean(),
            "calibrated holds": (runs["calibrated"] >= runs["real"]).mean(),
            **runs[["bound", "worst", "sharp"]].median(),
            "bound / worst": (runs["bound"] / runs["worst"].clip(lower=1e-9)).median(),
        }
    )


def accuracy(steps):
    ratio = steps["forecast"] / steps["after"]
    return pd.Series(
        {
            **(1000 * steps[["before", "forecast", "after", "real before", "real after"]].mean()),
            "median ratio": ratio.median(),
            "within 2": ratio.between(0.5, 2).mean(),
            "negligible": (steps[["forecast", "after"]].max(axis=1) < NEGLIGIBLE).mean(),
        }
    )


def show(title, runs, summary, keys, digits):
    """A summary for each set, and below them for all."""
    both = pd.concat([runs, runs.assign(name="(all)")])
    groups = both.groupby([*keys, "name"], sort=False)[list(both.columns)]
    common.show(title, groups.apply(summary).sort_index(level=keys, sort_remaining=False), digits)


def main(argv=None):
    arguments = common.parser(__doc__).parse_args(argv)
    names, regimes, seeds = (["enron"], ["shared"], 1) if arguments.quick else (SETS, REGIMES, 2)
    trials, steps = common.Results(arguments, "regret"), common.Results(arguments, "regret-forecast")
    gross = common.Results(arguments, "regret-gross")
    for seed, name, regime in ((s, n, r) for s in range(seeds) for n in names for r in regimes):
        case, key = (
            cache(partial(Case, arguments, name, regime, seed)),
            {"name": name, "regime": regime, "seed": seed},
        )
        for loss in LOSSES:
            for rates in (*ERRORS[-1 if arguments.quick else 0 :], "anchors", "checked"):
                trials.run(
                    lambda loss, rates, case=case, **_: trial(case(), loss, rates),
                    **key,
                    loss=loss,
                    rates=rates,
                )
            steps.run(lambda loss, case=case, **_: forecasts(case(), loss), **key, loss=loss)
        for error in GROSS_ERRORS:
            gross.run(lambda error, case=case, **_: measure(case(), "hamming", error), **key, error=error)
    runs = trials.frame()
    runs["rates"] = [rates if isinstance(rates, str) else "shifted" for rates in runs["rates"]]
    show("Measured regret against the real extra loss", runs[runs["rates"] == "shifted"], gaps, ["loss"], 4)
    show("The same for gross errors", gross.frame().assign(loss="hamming"), gaps, ["loss"], 4)
    show("The data bound; medians", runs, bounds, ["loss", "rates"], 3)
    show("The data bound, over all kinds of rates; medians", runs, bounds, ["loss"], 3)
    table = pd.json_normalize(steps.rows, "steps", ["name", "loss"])
    show(
        f"The likely cost before and after {CHECKED} more rows, in thousandths",
        table,
        accuracy,
        ["loss", "checked"],
        2,
    )


if __name__ == "__main__":
    main()
