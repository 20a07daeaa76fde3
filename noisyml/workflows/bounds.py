"""What wrong rates cost: on an audit's rows, and on the worst data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from noisyml._base.files import check_output
from noisyml.diagnostics import plug_in_algorithm, rate_cost, sensitivity
from noisyml.estimation import Estimate
from noisyml.losses.counted import is_counted
from noisyml.report import plot_rate_cost, plot_sensitivity
from noisyml.review import read_rates
from noisyml.storage.audit_file import AUDIT_FILE, load_audit

RATES = "rates.csv"
_FIGURES = ("loss", "likely", "at_most", "says_nothing", "leading_tags", "per_tag", "forecast")  # of a cost


def bound_rates(
    path: Path,
    algorithm: str | None,
    loss: str | None,
    rate_errors: Sequence[float] | None,
    surrogate_regrets: Sequence[float],
    plot: Path | None,
) -> dict[str, Any]:
    """The table of ``sensitivity`` and, where ``path`` is an audit's folder, the figures of ``rate_cost``.

    By default they are for the plug-in learner that suits the rates and the loss.
    """
    is_folder = path.is_dir()
    if plot is not None:
        check_output(plot, [path])
    rates = _read_audit(path) if is_folder else read_rates(path)
    if is_counted(loss):  # no theorem covers these, so only the cost on an audit's rows can be given
        if not isinstance(rates, Estimate) or rates.proba is None:
            raise ValueError(
                f"The cost in {loss} needs an audit's folder with its out-of-fold probabilities."
            )
        table = None
    else:
        algorithm = algorithm or plug_in_algorithm(rates, loss)
        table = sensitivity(
            algorithm, rates, loss=loss, rate_errors=rate_errors, surrogate_regrets=surrogate_regrets
        )
    result: dict[str, Any] = {"algorithm": algorithm, "bounds": table}
    if isinstance(rates, Estimate) and rates.proba is not None:
        cost = rate_cost(rates, loss=loss or ("f1" if algorithm == "ncefp" else "hamming"))
        if plot is not None:
            plot_rate_cost(cost, plot)
        result["cost"] = {name: getattr(cost, name) for name in _FIGURES} | {"summary": cost.summary()}
        return result
    if is_folder:
        result["note"] = (
            "This folder holds no out-of-fold probabilities, so the cost on its rows is unknown. To get "
            "it, run noisyml audit again, with features or probabilities."
        )
    if plot is not None and table is not None:
        plot_sensitivity(table, plot)
    return result


def _read_audit(folder: Path) -> Estimate | pd.DataFrame:
    """The audit's estimate, or only its rates if the folder has no audit file."""
    if (folder / AUDIT_FILE).exists():
        return load_audit(folder).estimate
    if not (folder / RATES).is_file():
        raise ValueError(f"{folder} holds no audit. Give the folder that noisyml audit wrote, or a {RATES}.")
    return read_rates(folder / RATES)
