"""What the uncertainty in the rates costs, which tags it comes from, and whether checking more rows pays."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from noisyml._base.docstrings import shares_parameters
from noisyml.diagnostics.bounds.counted_cost import TITLES
from noisyml.diagnostics.bounds.data_bound import DataBound, data_bound
from noisyml.diagnostics.bounds.decisions import OutOfFold, decided_loss
from noisyml.diagnostics.bounds.likely_cost import likely_costs
from noisyml.estimation import Estimate
from noisyml.labels import LabelsLike, Tag
from noisyml.losses import Loss, LossLike
from noisyml.losses.counted import is_counted

N_CHECKED = (100, 300, 1000, 3000)  # the further checks that are forecast unless others are asked for
LEADING_SHARE = 0.8  # the leading tags are the fewest that hold this share of the likely cost
MOST_LEADING = 5
NEGLIGIBLE = 1e-4  # a smaller loss is one label in ten thousand, and is not spelled out
NOTABLE_RISE = 1.25  # a smaller rise in the forecast is within the simulation's error
WORTHWHILE_SHARE = 0.5  # checking rows is said to pay once it takes the likely cost to this share of today's


@dataclass(frozen=True, eq=False, repr=False)
class RateCost:
    """The extra loss of deciding with the estimated rates in place of the true ones. See ``summary()``.

    Attributes
    ----------
    loss : str
        The loss's name, such as "Hamming loss".
    likely : float
        The mean cost over true rates drawn from the intervals. It is an estimate, for a calibrated CPE.
    bound : DataBound
        The most that it can be, with any true rates inside the intervals.
    per_tag : DataFrame
        One row per tag, the costliest first: ``tag``, its part of ``likely``, that part's ``share`` of the
        whole, and ``at_most`` as in :class:`DataBound`.
    forecast : DataFrame
        ``likely`` as it is expected to be after ``n_checked`` more random rows, from 0 on.
    """

    loss: str
    likely: float
    bound: DataBound
    per_tag: pd.DataFrame
    forecast: pd.DataFrame

    @property
    def at_most(self) -> float:
        """The most that the cost can be. It stops at the loss's range, where it ``says_nothing``."""
        return self.bound.at_most

    @property
    def says_nothing(self) -> bool:
        """Whether ``at_most`` is the loss's whole range."""
        return self.bound.says_nothing

    @property
    def leading_tags(self) -> list[Tag]:
        """The tags that most of the likely cost comes from: at most five, the costliest first."""
        shares = self.per_tag["share"]
        needed = (shares.cumsum() - shares < LEADING_SHARE) & (shares > 0)
        return list(self.per_tag["tag"][needed][:MOST_LEADING])

    def advice(self) -> str:
        """A sentence or two, from the forecast, on whether more rows are worth checking."""
        if self.likely < NEGLIGIBLE:
            return "The likely cost of doubt about these rates is negligible."
        later = self.forecast[self.forecast["n_checked"] > 0]
        if later.empty:
            return "There is no forecast, as no further rows can be checked or none was asked for."
        paying = later[later["likely"] <= WORTHWHILE_SHARE * self.likely]
        count, cost = (later.iloc[-1] if paying.empty else paying.iloc[0])[["n_checked", "likely"]]
        level = loss_text(cost) if 0 < cost < NEGLIGIBLE else f"to {loss_text(cost)}"
        outcome = f"{count:,.0f} more random rows should take the likely cost {level}"
        text = f"Checking {outcome}." if len(paying) else f"This cost falls only slowly: {outcome}."
        if later["likely"].max() > NOTABLE_RISE * self.likely:
            text += (
                " A few checked rows raise the figure, because their intervals also cover the errors on hard "
                "rows, which today's leave out."
            )
        return text

    def summary(self) -> str:
        """The three leading figures and the advice, on a line each."""
        shares = leading_shares(self)
        tags = ", ".join(f"{tag if tag.isprintable() else repr(tag)} ({share})" for tag, share in shares)
        most = "the bound says nothing" if self.says_nothing else loss_text(self.at_most)
        return (
            f"Extra {self.loss} if the true rates lie elsewhere in their intervals:\n"
            f"  likely:     {loss_text(self.likely)}\n"
            f"  at most:    {most}\n"
            f"  comes from: {tags or 'no tag'}\n{self.advice()}"
        )

    def __repr__(self) -> str:
        return self.summary()


def loss_text(loss: float) -> str:
    """A loss to two significant digits, without an exponent."""
    if 0 < loss < NEGLIGIBLE:
        return f"below {NEGLIGIBLE:.4f}"
    return np.format_float_positional(loss, precision=2, fractional=False, trim="-")


def leading_shares(cost: RateCost) -> list[tuple[str, str]]:
    """The leading tags and their shares as text. Among thousands, even the largest can be below 1%."""
    pairs = zip(cost.leading_tags, cost.per_tag["share"], strict=False)
    return [(str(tag), f"{share:.0%}" if share >= 0.01 else f"{share:.2%}") for tag, share in pairs]


@shares_parameters(data_bound.__doc__)
def rate_cost(
    estimate: Estimate,
    Y: LabelsLike | None = None,
    *,
    loss: LossLike = "hamming",
    n_checked: int | Iterable[int] | None = None,
) -> RateCost:
    """What it costs if the rates are off by as much as their intervals allow, and what more checks gain.

    The costs are those of the plug-in decisions on the out-of-fold rows, as in :func:`measured_regret`.
    Nothing is refitted, and the same input gives the same result.

    Parameters
    ----------
    n_checked : int or list of int, default=None
        The numbers of further random rows to forecast for. By default 100, 300, 1,000 and 3,000, as far as
        there are unchecked rows.

    Returns
    -------
    RateCost
        The likely cost, the most that it can be, each tag's part, and the forecast.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from noisyml import IFN, estimate_noise
    >>> rng = np.random.default_rng(0)
    >>> q = np.column_stack([rng.beta(0.05, 0.05, 5000), rng.random(5000)])
    >>> true = pd.DataFrame(rng.random(q.shape) < q, columns=["plain", "doubtful"])
    >>> given = IFN(0.1, 0.3).corrupt(true, random_state=0)
    >>> cost = rate_cost(estimate_noise(None, given, proba=0.1 + 0.6 * q), given)
    >>> cost.leading_tags, cost.likely < cost.at_most < 0.05
    (['doubtful'], True)
    """
    rows, is_ratio = OutOfFold.of(estimate, Y), is_counted(loss) and not estimate.is_one_class
    exact_loss = str(loss) if is_ratio else decided_loss(estimate, loss)
    counts = _counts(estimate, n_checked)
    bound = data_bound(estimate, rows.labels, loss=exact_loss)
    costs = likely_costs(estimate, rows, exact_loss, counts)
    likely = float(costs[0].sum())
    per_tag = pd.DataFrame({"tag": estimate.tags, "likely": costs[0], "share": costs[0] / (likely or 1)})
    per_tag["at_most"] = bound.per_tag["at_most"]
    per_tag = per_tag.sort_values(["likely", "at_most"], ascending=False, ignore_index=True)
    forecast = pd.DataFrame({"n_checked": counts, "likely": costs.sum(axis=1)})
    return RateCost(title_of(exact_loss), likely, bound, per_tag, forecast)


def title_of(loss: Loss | str) -> str:
    """What a cost in this loss, or in macro or micro F1, is called."""
    return TITLES[loss] if isinstance(loss, str) else loss.title


def _counts(estimate: Estimate, n_checked: int | Iterable[int] | None) -> list[int]:
    """0, and then the numbers of further checks in rising order."""
    if n_checked is None:
        checked = 0 if estimate.verified is None else int(estimate.verified.known.all(axis=1).sum())
        return sorted({0, *(min(count, estimate.n_rows - checked) for count in N_CHECKED)})
    counts = list(n_checked) if isinstance(n_checked, Iterable) else [n_checked]
    if not all(isinstance(count, Integral) and int(count) >= 0 for count in counts):
        raise ValueError(
            f"n_checked must hold whole numbers of rows, such as [100, 1000], not {n_checked!r}."
        )
    return sorted({0, *map(int, counts)})
