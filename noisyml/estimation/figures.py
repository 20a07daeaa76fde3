"""The numbers that every estimate offers, whatever the kind of its labels."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._stats.intervals import Measurement, check_level
from noisyml.estimation.rates.mix_ups import MixUp
from noisyml.estimation.rates.rate import Rate
from noisyml.estimation.witness.record import Witness
from noisyml.labels import Labels, Tag
from noisyml.labels.plan import Sampling, sampling_weights, uncovered_rows

# Unless a reason is given, these values are judgements.
# Labels are called clean only if at most this share of them can be wrong, and no rate can be above the next.
CLEAN_SHARE, CLEAN_RATE = 0.02, 0.15
ERRORS_TOGETHER = 2.0  # the variance of a row's number of errors over its mean: errors come in clusters
FEWEST_ROWS_TO_CHECK = 100  # fewer measure no single tag
# A first sample is to give the number of errors within this share of it, but with no more rows than the next.
FIRST_PRECISION, MOST_FIRST_ROWS = 1 / 3, 500
_NORMAL_WIDTH = 3.92  # of a 95% interval, in standard errors
_COLUMNS = "target parameter estimate lower upper evidence n_anchors overall overall_lower overall_upper"


class NotMeasuredError(ValueError, AttributeError):
    """The estimate lacks what was asked for. As an AttributeError, it lets ``hasattr`` answer False."""


class ErrorCount(NamedTuple):
    """The number of wrong labels.

    Attributes
    ----------
    estimate : float
        NaN where nothing measures it.
    lower, upper : float
        Its range.
    """

    estimate: float
    lower: float
    upper: float


def count_contradictions(labels: Labels, proba: NDArray[np.floating], is_one_class: bool) -> int:
    """How many labels are not the likeliest by ``proba``. A class is one label."""
    predicted = np.arange(labels.shape[1]) == proba.argmax(axis=1)[:, None] if is_one_class else proba > 0.5
    cells = (predicted != labels.values) & labels.known
    return int(np.count_nonzero(cells.any(axis=1) if is_one_class else cells))


def _among(unlimited: float, n_rows: int, n_sampled: int) -> int:
    """The further rows, in tens, that do among ``n_rows`` what so many would in an unlimited population."""
    needed = unlimited / (1 + unlimited / n_rows)
    return min(10 * max(1, math.ceil((needed - n_sampled) / 10)), n_rows - n_sampled)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Figures(ABC):
    """An ``Estimate`` without its words. That class describes the fields."""

    entries: tuple[Rate, ...]
    tags: tuple[Tag, ...]
    n_rows: int
    method: str
    level: float = 0.95
    labels: Labels | None = None
    index: pd.Index | None = None
    proba: NDArray[np.float32] | None = None
    verified: Labels | None = None
    verified_sampling: Sampling = "random"
    found_mix_ups: tuple[MixUp, ...] = ()
    possible_mix_ups: tuple[MixUp, ...] = ()
    has_found_groups: bool = False
    opinions: pd.DataFrame | None = None
    learned: NDArray[np.float32] | None = None
    held_out: NDArray[np.float32] | None = None
    measured_errors: Measurement | None = None
    errs_on_hard_rows: bool = False
    n_fixed: int = 0
    witness: Witness | None = None
    n_uncovered: int = 0
    unlike_random: str | None = None
    kept_errors: tuple[float, ...] = ()
    kept_verdict: tuple[str, ...] = ()

    is_one_class: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.opinions is not None:  # a file holds a table as one array
            vars(self)["opinions"] = self.opinions.infer_objects()

    @property
    @abstractmethod
    def noise_name(self) -> str:
        """The kind of noise, such as "IFN" or "classes"."""

    @property
    @abstractmethod
    def exclusive_groups(self) -> list[list[int]]:
        """Each set of columns of which a row truly has at most one."""

    @property
    @abstractmethod
    def n_labels(self) -> int:
        """The number of labels among which ``errors`` are counted."""

    @property
    @abstractmethod
    def annotators(self) -> pd.DataFrame | None:
        """How often each annotator errs; None without ``Votes``."""

    @property
    @abstractmethod
    def mix_ups(self) -> pd.DataFrame:
        """Which tags are given in place of which."""

    @abstractmethod
    def _errors_by_likelihood(self) -> ErrorCount:
        """``errors``, before a sample's measurement and the checked labels have their say."""

    @property
    def rates(self) -> pd.DataFrame:
        """The estimates as a table.

        Returns
        -------
        pandas.DataFrame
            One row per rate, named by target and parameter. A class has one rate, "given_as_other".

            - estimate, lower and upper are the rate of *slips*, the errors that fall on any row alike and
              that anchors see. Once rows are verified, they are the rate over all rows.
            - evidence is "verified" (measured on verified cells), "anchors" (counted on the rows that the
              features make surest), "pooled" (borrowed from the other tags), "votes" (from several
              annotators), "fixed" (given in advance) or "none" (the data cannot tell, and the estimate is
              only a cautious value). n_anchors counts the cells behind it.
            - overall, overall_lower and overall_upper are the rate over all rows, hard ones included.
              Where no verified sample measures it, overall is NaN and overall_upper is 1.
        """
        return self._rates.copy()

    @cached_property
    def _rates(self) -> pd.DataFrame:
        rows = [
            (
                *(rate.target, rate.parameter, rate.estimate, *rate.interval(self.level)),
                *(rate.evidence, rate.n_anchors, np.nan if self.n_uncovered else rate.overall),
                *self.overall_interval(rate),
            )
            for rate in self.entries
        ]
        return pd.DataFrame(rows, columns=_COLUMNS.split())

    def overall_interval(self, rate: Rate) -> tuple[float, float]:
        """The range of a rate over all rows. Rows that were added after a sample leave it open.

        Parameters
        ----------
        rate : Rate
            One of ``entries``.
        """
        return (
            (0.0, 1.0)
            if self.n_uncovered and rate.evidence == "verified"
            else rate.overall_interval(self.level)
        )

    def conf_int(self, level: float | None = None) -> pd.DataFrame:
        """The rates' intervals at any level, without estimating again.

        Parameters
        ----------
        level : float or None, default=None
            The confidence level, between 0 and 1. None takes the estimate's own.

        Returns
        -------
        pandas.DataFrame
            The columns target, parameter, lower and upper, with the rows of ``rates``.
        """
        check_level(level := self.level if level is None else level)
        rows = [(rate.target, rate.parameter, *rate.interval(level)) for rate in self.entries]
        return pd.DataFrame(rows, columns=["target", "parameter", "lower", "upper"])

    @cached_property
    def errors(self) -> ErrorCount:
        """How many of the given labels are wrong.

        Returns
        -------
        ErrorCount
            A tuple of ``estimate``, ``lower`` and ``upper``. Unless verified rows measure it or all rates
            were given, the upper end is every label, the lower end takes the surest rows to be clear-cut,
            and the estimate is NaN, or of classes counts the slips alone.
            Of ``Votes`` for tags, the labels of every vote are counted; of votes for classes, each row's
            class with most votes.
        """
        if self.kept_errors:
            return ErrorCount(*self.kept_errors)
        n_checked, n_found = self._checked()
        least, most = n_found, max(n_found, self.n_labels - (n_checked - n_found))
        if least == most:
            return ErrorCount(*[float(least)] * 3)
        (point, lower, upper), covered = self._errors_by_likelihood(), self.n_labels - self.n_uncovered
        is_given = all(rate.evidence == "fixed" for rate in self.entries)
        if (measured := self.measured_errors) is not None and not is_given:
            lower, upper = covered * np.array(measured.interval(self.level)) + [0, self.n_uncovered]
            point = np.nan if self.n_uncovered else covered * measured.share if np.isnan(point) else point
        ends = np.array([np.clip(point, lower, upper), lower, upper]) - self.n_fixed
        return ErrorCount(*ends.clip(least, most).tolist())

    def _checked(self) -> tuple[int, int]:
        """How many labels were verified, and how many of those are wrong."""
        labels = self._given("errors")
        if self.verified is None:
            return 0, 0
        checked = self.verified.known & labels.known
        return self.count_labels(checked), self.count_labels(
            checked & (self.verified.values != labels.values)
        )

    def count_labels(self, cells: NDArray[np.bool_]) -> int:
        """The labels that some cells make up. A class is one label, however many cells it fills.

        Parameters
        ----------
        cells : ndarray of bool, of shape (any, n_tags)
            True for the cells to count.
        """
        return int(np.count_nonzero(cells.any(axis=1) if self.is_one_class else cells))

    @property
    def disagreements(self) -> int | None:
        """How many labels the out-of-fold classifier contradicts: a fact, and no bound.

        Returns
        -------
        int or None
            Of ``Votes``, their majority is counted. None without features or probabilities.
        """
        if self.labels is None or self.proba is None:
            return None
        return count_contradictions(self.labels, self.proba, self.is_one_class)

    @property
    def tag_groups(self) -> list[list[Tag]]:
        """The groups of tags that exclude each other, by name; empty if none are in use, as with classes."""
        groups = [] if self.is_one_class else self.exclusive_groups
        return [[self.tags[column] for column in group] for group in groups]

    @property
    def swaps(self) -> tuple[MixUp, ...]:
        """The found and the possible mix-ups, but for those that a group's own rate stands for."""
        grouped = (
            {column for group in self.exclusive_groups for column in group} if not self.is_one_class else ()
        )
        mix_ups = self.found_mix_ups + self.possible_mix_ups
        return tuple(one for one in mix_ups if one.column not in grouped and one.given_as not in grouped)

    @property
    def group_links(self) -> pd.DataFrame:
        """How sure each link within the groups is, if they were found.

        Returns
        -------
        pandas.DataFrame
            tag and other_tag; rate, the share of one's rows that are given the other if they are mixed up;
            and the chance that they are.
        """
        group_of = {column: at for at, group in enumerate(self.exclusive_groups) for column in group}
        links: dict[tuple[int, ...], MixUp] = {}
        for one in sorted(self.found_mix_ups + self.possible_mix_ups, key=lambda one: -one.chance):
            if self.has_found_groups and group_of.get(one.column, -1) == group_of.get(one.given_as, -2):
                links.setdefault(tuple(sorted((one.column, one.given_as))), one)
        lines = [(self.tags[a], self.tags[b], one.rate, one.chance) for (a, b), one in sorted(links.items())]
        return pd.DataFrame(lines, columns=["tag", "other_tag", "rate", "chance"])

    @property
    def looks_clean(self) -> bool:
        """Whether verified rows show that even the upper ends of the ranges are small."""
        return bool(
            self.labels is not None
            and self.verified is not None
            and self.errors.upper <= CLEAN_SHARE * self.n_labels
            and self._rates["overall_upper"].max() <= CLEAN_RATE
        )

    @property
    def n_sampled_rows(self) -> int:
        """The number of verified rows that were drawn as a sample, and measure the errors."""
        measures = self.measured_errors is not None or any(r.evidence == "verified" for r in self.entries)
        if self.verified is None or not measures:
            return 0
        sampled = sampling_weights(self.verified_sampling, self.verified).sampled
        return int(np.sum(sampled & self.verified.known.any(axis=1)))

    @property
    def rows_to_check(self) -> int:
        """About how many more random rows to verify: to give ``errors`` an upper end, or halve its range."""
        (_, lower, upper), n_rows, n_sampled = self.errors, self.n_rows, self.n_sampled_rows
        if upper - lower < 1 or n_sampled == n_rows:
            return 0
        if self.measured_errors is None or self.n_uncovered:
            return self._rows_for_a_first_sample()
        per_row, width = (lower + upper) / 2 / n_rows, (upper - lower) / n_rows
        unlimited = max(self._variance(per_row) * (2 * _NORMAL_WIDTH / width) ** 2, FEWEST_ROWS_TO_CHECK)
        if n_sampled >= FEWEST_ROWS_TO_CHECK:
            unlimited = 4 * n_sampled / (1 - n_sampled / n_rows)
        return _among(unlimited, n_rows, n_sampled)

    def _rows_for_a_first_sample(self) -> int:
        """The classifier's contradictions stand in for the errors, of which nothing else is known."""
        per_row = max(self.errors.lower, self.disagreements or 0, 1) / self.n_rows
        unlimited = self._variance(per_row) * (_NORMAL_WIDTH / (2 * FIRST_PRECISION * per_row)) ** 2
        n_rows = int(self.uncovered_rows.sum()) or self.n_rows
        return _among(float(np.clip(unlimited, FEWEST_ROWS_TO_CHECK, MOST_FIRST_ROWS)), n_rows, 0)

    def _variance(self, errors_per_row: float) -> float:
        return errors_per_row * (1 - min(errors_per_row, 0.5) if self.is_one_class else ERRORS_TOGETHER)

    @property
    def uncovered_rows(self) -> NDArray[np.bool_]:
        """Whether each row lies outside the population of the verified sample, as one added since does."""
        if self.verified is None:
            return np.zeros(self.n_rows, dtype=bool)
        return uncovered_rows(self.verified_sampling, self.verified)

    def columns_of(self, rate: Rate) -> list[int]:
        """The tag, the group or the class that a rate is about.

        Parameters
        ----------
        rate : Rate
            One of ``entries``.

        Returns
        -------
        list of int
            Positions in ``tags``.
        """
        return [rate.block]

    def _given(self, wanted: str) -> Labels:
        if self.labels is None:
            raise NotMeasuredError(
                f"This estimate holds no labels, so {wanted} needs a new estimate. Run estimate_noise on the "
                "data again, or save a model with rows=True."
            )
        return self.labels
