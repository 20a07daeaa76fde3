"""An estimate for data whose checked rows were fixed.

A fixed row looks like a row without errors, so the sample is measured against the labels as they were drawn.
The rates stay those of the labellers, which still hold for the other rows. The count of errors does not.
"""

from dataclasses import dataclass, fields, replace

import numpy as np

from noisyml.estimation import NoiseEstimate
from noisyml.estimation.classes import ClassEstimate
from noisyml.estimation.classes.estimate import WrongLabels
from noisyml.estimation.intervals import Measurement
from noisyml.labels import Labels
from noisyml.labels.classes import UNKNOWN, as_classes


@dataclass(frozen=True)
class RemainingErrors(Measurement):
    """A measured share of wrong labels, less the share ``fixed`` of the labels that were put right since."""

    fixed: float = 0.0

    def interval(self, level: float) -> tuple[float, float]:
        """The interval of the labels as they were drawn, moved down by what is known to be fixed."""
        as_drawn = Measurement(min(self.share + self.fixed, 1), self.n_cells, self.slack, self.saw_error)
        lower, upper = as_drawn.interval(level)
        return max(lower - self.fixed, 0.0), max(upper - self.fixed, 0.0)

    def within(self, known: tuple[float, float], level: float) -> tuple[float, float]:
        """``known`` rests on the labellers' rates, so its lower end counts the fixed labels too."""
        return super().within((max(known[0] - self.fixed, 0.0), known[1]), level)


@dataclass(frozen=True, eq=False, repr=False)
class FixedClassEstimate(ClassEstimate):
    """An estimate for one class per row, whose ``errors`` are those that are ``remaining``."""

    remaining: tuple[float, float, float]

    @property
    def errors(self) -> WrongLabels:
        """The number of labels that are still wrong, as (estimate, lower, upper)."""
        return WrongLabels(*self.remaining)


def classes_after_fixes(estimate: ClassEstimate, labels: Labels) -> ClassEstimate:
    """``after_fixes`` for one class per row."""
    now, true = as_classes(labels).with_classes(estimate.classes), estimate.verified
    before, after = (
        np.count_nonzero((true != UNKNOWN) & (given != UNKNOWN) & (given != true))
        for given in (estimate.labels.given, now.given)
    )
    point, lower, upper = np.maximum(np.array(estimate.errors) - (before - after), after).tolist()
    kept = {field.name: getattr(estimate, field.name) for field in fields(ClassEstimate)}
    kept["labels"] = now
    return FixedClassEstimate(**kept, remaining=(point, lower, upper))


def after_fixes(estimate: NoiseEstimate, labels: Labels) -> NoiseEstimate:
    """Turn an estimate from ``Verified.as_drawn`` into one of the labels as they are now.

    Parameters
    ----------
    estimate : NoiseEstimate
        From the labels as they were drawn, and the answers.
    labels : Labels
        The same rows' labels today.

    Returns
    -------
    NoiseEstimate
        With the same rates. Its ``errors`` and its label errors leave out what was fixed.
    """
    drawn, verified, measured = estimate.labels, estimate.verified, estimate.measured_errors
    if drawn is not None and verified is not None and measured is not None:
        before, now = (
            np.count_nonzero((one.values != verified.values) & verified.known & one.known)
            for one in (drawn, labels)
        )
        share = max(measured.share * np.count_nonzero(drawn.known) - before + now, 0)
        share /= np.count_nonzero(labels.known)
        measured = RemainingErrors(
            float(share), measured.n_cells, measured.slack, measured.saw_error, float(measured.share - share)
        )
    return replace(estimate, labels=labels, learned=estimate.posterior, measured_errors=measured)
