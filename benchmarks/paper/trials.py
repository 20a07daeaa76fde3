"""One trial of any experiment: corrupt the training labels, fit a method, and score it on clean labels."""

import time
import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from noisyml import CCMN, IFN, NCEFP, NCOC, NCPLUG, STSN, estimate_noise
from noisyml.evaluation import f1_score, hamming_loss

CORRECTED = {
    "NCPLUG": NCPLUG,
    "NCOC-Ham": NCOC,
    "NCOC-Ham-IFN": partial(NCOC, coding="ifn"),
    "CCMN": CCMN,
    "NCEFP": NCEFP,
    "NCOC-F1": partial(NCOC, loss="f1"),
}
BASELINES = {"BR": "NCOC-Ham", "EFP": "NCEFP", "OC-F1": "NCOC-F1"}  # the same learners, with no correction
ESTIMATED = ", estimated"  # after the name of a corrected learner
METRICS = {"hamming": hamming_loss, "f1": f1_score}
METRIC_NAMES = {"hamming": "Hamming loss", "f1": "F1"}


class Split(NamedTuple):
    """Features and clean labels, in the order of ``common.mediamill_17``."""

    X_train: Any
    X_test: Any
    Y_train: Any
    Y_test: Any
    groups: Any


@dataclass
class Trial:
    """One draw of the noise. ``level`` is "σ" for STSN, or "false positive/false negative" for IFN."""

    split: Split
    level: str
    seed: int
    cpe: Any = "linear"
    device: str = "cpu"
    estimation_folds: int = 5

    def __post_init__(self):
        rates = [float(rate) for rate in self.level.split("/")]
        self.groups = self.split.groups if len(rates) == 1 else None
        self.noise = STSN(self.groups, *rates) if self.groups else IFN(*rates)
        self.given = self.noise.corrupt(self.split.Y_train, random_state=self.seed)
        self.options = {
            "tag_groups": self.groups,
            "cpe": self.cpe,
            "device": self.device,
            "random_state": self.seed,
        }

    def run(self, method, metric):
        """The score and the share of rows with a wrong label, in %, and the times."""
        name = method.removesuffix(ESTIMATED)
        noise, about_estimate = (None if name in BASELINES else self.noise), {}
        if name != method:
            noise, about_estimate = self.estimated
        learner = CORRECTED[BASELINES.get(name, name)](noise=noise, **self.options)
        _, fit_seconds = self.timed(learner.fit, self.split.X_train, self.given)
        predicted, predict_seconds = self.timed(learner.predict, self.split.X_test)
        return about_estimate | {
            "score": 100 * METRICS[metric](self.split.Y_test, predicted),
            "noisy_rows": 100 * (self.given != self.split.Y_train).any(axis=1).mean(),
            "fit_seconds": fit_seconds,
            "predict_seconds": predict_seconds,
        }

    @cached_property
    def estimated(self):
        """The noise as estimated from the noisy labels alone, once for all methods, and how it came out."""
        estimate, seconds = self.timed(
            estimate_noise,
            self.split.X_train,
            self.given,
            model="stsn" if self.groups else "ifn",
            cv=self.estimation_folds,
            **self.options,
        )
        rates = estimate.rates
        return estimate.noise, {
            "rates": rates.groupby("parameter", sort=False)["estimate"].agg(list).to_dict(),
            "no_evidence": (rates["evidence"] == "none").mean(),
            "estimate_seconds": seconds,
        }

    def timed(self, function, *args, **kwargs):
        """On a CPU the seconds are this process's CPU time, which other work on the machine hardly moves."""
        clock = time.process_time if self.device == "cpu" else time.perf_counter
        start = clock()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* fewer than 5 positive")  # Mediamill-17 has empty tags
            return function(*args, **kwargs), clock() - start


def mean_rates(rates):
    """Each parameter's mean over the tags and trials, written as a noise level is."""
    names = next(iter(rates))
    return "/".join(f"{np.mean([trial[name] for trial in rates]):.2f}" for name in names)
