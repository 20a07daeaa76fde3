"""Every plot, and the HTML report."""

from importlib import import_module
from typing import TYPE_CHECKING

from noisyml.report.annotators import plot_annotators
from noisyml.report.confusion_plot import plot_confusion
from noisyml.report.page import write_report
from noisyml.report.sensitivity_plots import plot_prediction_changes, plot_rate_cost, plot_sensitivity
from noisyml.report.slices import plot_slices
from noisyml.report.tables import consensus_table, copies_table

if TYPE_CHECKING:
    from noisyml.report.comparison_plots import plot_comparison, plot_times

__all__ = [
    "consensus_table",
    "copies_table",
    "plot_annotators",
    "plot_comparison",
    "plot_confusion",
    "plot_prediction_changes",
    "plot_rate_cost",
    "plot_sensitivity",
    "plot_slices",
    "plot_times",
    "write_report",
]


def __getattr__(name: str) -> object:
    if name in ("plot_comparison", "plot_times"):  # the only names here that need torch
        return getattr(import_module("noisyml.report.comparison_plots"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
