"""The regret bounds for a file of rates."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import pandas as pd

from noisyml._files import check_output
from noisyml.diagnostics import plug_in_algorithm, sensitivity
from noisyml.report.sensitivity_plots import plot_sensitivity
from noisyml.review.side_files import read_rates


class BoundsResult(TypedDict):
    algorithm: str
    bounds: pd.DataFrame


def bound_rates(
    path: Path,
    algorithm: str | None,
    loss: str | None,
    rate_errors: Sequence[float] | None,
    surrogate_regrets: Sequence[float],
    plot: Path | None,
) -> BoundsResult:
    """The table of ``sensitivity``, by default for the plug-in learner that suits the rates and the loss."""
    if plot is not None:
        check_output(plot, [path])
    rates = read_rates(path)
    if algorithm is None:
        algorithm = plug_in_algorithm(rates, loss)
    table = sensitivity(
        algorithm, rates, loss=loss, rate_errors=rate_errors, surrogate_regrets=surrogate_regrets
    )
    if plot is not None:
        plot_sensitivity(table, plot)
    return {"algorithm": algorithm, "bounds": table}
