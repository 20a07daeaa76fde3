"""Every plot, and the HTML report."""

from typing import TYPE_CHECKING

from noisyml._base.exports import on_demand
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


__getattr__ = on_demand(__name__, {"comparison_plots": ("plot_comparison", "plot_times")})
