"""What is measured on a case. Every measure is a loss: lower is better."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from sklearn import metrics

from benchmarks import annotators, people
from benchmarks.macro_f1 import AVERAGES, BothRules
from noisyml import NoisyClassifier, estimate_noise
from noisyml.correction.multiclass import NoisyMulticlassClassifier
from noisyml.evaluation import f1_score

LEAST_LOSS = 0.005  # a ratio to a smaller loss is mostly chance


@dataclass
class Case:
    """Training rows with their given and their true labels, and test rows.

    ``noise`` is what the rates are in the long run, where that is known: a noise model, the one rate of all
    classes, or a table of each annotator's rates. Without it they are counted on the training rows.
    """

    X: object
    given: object
    true: np.ndarray
    X_test: object = None
    test: np.ndarray | None = None
    noise: object = None
    verified: np.ndarray | None = None
    options: dict = field(default_factory=dict)

    @cached_property
    def loss_if_ignored(self):
        """The Hamming loss of a classifier that takes the given labels to be true."""
        model = NoisyClassifier(cpe="linear", noise=None, random_state=0).fit(self.X, self.given)
        return np.mean(model.predict(self.X_test) != self.test)


def outside(value, lower, upper):
    return 100 * np.mean((value < lower - 1e-9) | (value > upper + 1e-9))


def of_flags(wrong, doubt):
    """``doubt`` is each label's probability of being wrong."""
    wrong, doubt = wrong.ravel(), doubt.ravel().astype(np.float64)
    found = {
        "wrong after the flags, %": 100 * np.mean(wrong != (doubt >= 0.5)),
        "sure flags on right labels, %": 100 * np.mean(~wrong & (doubt > 0.9)),
        "flags' squared error, %": 100 * np.mean(np.square(wrong - doubt)),
    }
    if wrong.any():
        found["1 - average precision, %"] = 100 * (1 - metrics.average_precision_score(wrong, doubt))
    return found


def of_predictions(model, case):
    proba = model.predict_proba(case.X_test)
    loss = np.mean((proba > 0.5) != case.test)
    return {
        "Hamming loss, %": 100 * loss,
        "loss, % of ignoring the noise": 100 * loss / max(case.loss_if_ignored, LEAST_LOSS),
        "predictions' squared error, %": 100 * np.mean(np.square(proba - case.test)),
    }


def of_count(estimate, wrong):
    _, lower, upper = estimate.errors
    return {
        "count outside its range, %": outside(wrong.sum(), lower, upper),
        "count's range, % of labels": 100 * (upper - lower) / wrong.size,
    }


def of_rates(rates, true):
    return {
        "rate error, points": 100 * np.abs(rates["estimate"] - true).mean(),
        "rates outside their interval, %": outside(true, rates["lower"], rates["upper"]),
        "interval's width, points": 100 * (rates["upper"] - rates["lower"]).mean(),
    }


def tags(case, seed):
    model = NoisyClassifier(cpe="linear", random_state=seed, **case.options).fit(
        case.X, case.given, case.verified
    )
    estimate, wrong = model.estimate_, case.given != case.true
    rows = slice(None) if case.verified is None else np.isnan(case.verified[:, 0])
    found = of_flags(wrong[rows], np.abs(case.given - estimate.posterior)[rows])
    found |= of_predictions(model, case) | of_count(estimate, wrong)
    rates, true = estimate.rates, np.nan_to_num(people.true_rates(case.given, case.true))
    if case.noise is not None:
        true = np.ravel([case.noise.false_positive, case.noise.false_negative], "F")
    elif case.verified is None:  # errors that are no slips are in the overall range only
        rates = rates.assign(estimate=np.nan, lower=rates["overall_lower"], upper=rates["overall_upper"])
    return found | of_rates(rates, true)


def groups(case, seed):
    model = NoisyClassifier(cpe="linear", noise="stsn", random_state=seed, **case.options).fit(
        case.X, case.given
    )
    estimate = model.estimate_
    used = [case.true[:, group].any() for group in case.options["tag_groups"]]
    found = of_flags(case.given != case.true, np.abs(case.given - estimate.posterior))
    return found | of_predictions(model, case) | of_rates(estimate.rates[used], case.noise.sigma[0])


def matrices(case, seed):
    estimate = estimate_noise(case.X, case.given, "group", cpe="linear", random_state=seed, **case.options)
    pairs = zip(estimate.noise.blocks, case.noise.blocks, strict=True)
    error = np.mean([np.abs(found.matrix - true.matrix).sum(axis=1).mean() / 2 for found, true in pairs])
    found = of_flags(case.given != case.true, np.abs(case.given - estimate.posterior))
    return found | {"rate error, points": 100 * error}


def f1(case, seed):
    options = {"loss": "f1"} | case.options
    learner = options.pop("learner", None)
    model = (
        learner(random_state=seed) if learner else NoisyClassifier(cpe="linear", random_state=seed, **options)
    )
    predicted = model.fit(case.X, case.given).predict(case.X_test)
    return {
        "1 - F1, %": 100 * (1 - f1_score(case.test, predicted)),
        "Hamming loss, %": 100 * np.mean(predicted != case.test),
    }


def thresholds(case, seed):
    model = BothRules(random_state=seed).fit(case.X, case.given)
    proba, found = model.predict_proba(case.X_test), {}
    for kind in AVERAGES:
        score = metrics.f1_score(case.test, proba > model.rules[kind].thresholds, average=kind)
        found[f"1 - {kind} F1, %"] = 100 * (1 - score)
    return found


def votes(case, seed):
    given, found = case.given, {}
    if case.X is None:
        analysis = estimate_noise(None, given, random_state=seed).votes
    else:
        model = NoisyClassifier(cpe="linear", random_state=seed).fit(case.X, given)
        analysis, found = model.estimate_.votes, of_predictions(model, case)
    who, columns = given.annotator_codes[:, None], np.arange(given.shape[1])
    for name, table, by in (("annotators", analysis.annotators, who), ("tags", analysis.tags, columns)):
        real = annotators.real_rates(given, case.true, by)
        if name == "annotators" and case.noise is not None:
            real = case.noise.loc[given.annotator_ids].reset_index(drop=True)
        *held, width = annotators.coverage(table, real).values()
        found[f"{name} outside their range, %"] = 100 * (1 - np.nanmean(held))
        found[f"{name}' range, points"] = 100 * width
        found[f"{name}' rate error, points"] = 100 * (table["error_rate"] - real["error_rate"]).abs().mean()
    return found | {
        "wrong in the consensus, %": 100 * np.mean(analysis.consensus.values != case.true),
        "posterior's squared error, %": 100 * np.mean(np.square(analysis.posterior - case.true)),
        "posterior's log-loss, %": 100 * metrics.log_loss(case.true.ravel(), analysis.posterior.ravel()),
    }


def classes(case, seed):
    if "proba" in case.options:
        estimate, found = estimate_noise(None, case.given, "classes", **case.options), {}
    else:
        model = NoisyMulticlassClassifier(cpe="linear", random_state=seed, **case.options).fit(
            case.X, case.given
        )
        estimate, found = model.estimate_, {"test error, %": 100 * (1 - model.score(case.X_test, case.test))}
    wrong = case.given != case.true
    doubt = 1 - estimate.posterior[np.arange(len(wrong)), np.searchsorted(estimate.classes, case.given)]
    true = [wrong[case.true == each].sum() / max((case.true == each).sum(), 1) for each in estimate.classes]
    return (
        found
        | of_flags(wrong, doubt)
        | of_count(estimate, wrong)
        | of_rates(estimate.rates, case.noise or np.array(true))
    )
