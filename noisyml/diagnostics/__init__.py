"""Which labels should be fixed, where are they, does the noise model fit, and what if it is wrong?"""

from noisyml.diagnostics.bounds.data_bound import DataBound, data_bound
from noisyml.diagnostics.bounds.forward_bound import ForwardBound, forward_bound
from noisyml.diagnostics.bounds.measured_regret import MeasuredRegret, measured_regret
from noisyml.diagnostics.bounds.rate_cost import RateCost, rate_cost
from noisyml.diagnostics.bounds.regret_bound import RegretBound, plug_in_algorithm, regret_bound
from noisyml.diagnostics.bounds.sensitivity import prediction_changes, sensitivity
from noisyml.diagnostics.checks import check_assumptions
from noisyml.diagnostics.label_errors import find_label_errors
from noisyml.diagnostics.slices.named import slice_errors
from noisyml.diagnostics.slices.search import find_slices

__all__ = [
    "DataBound",
    "ForwardBound",
    "MeasuredRegret",
    "RateCost",
    "RegretBound",
    "check_assumptions",
    "data_bound",
    "find_label_errors",
    "find_slices",
    "forward_bound",
    "measured_regret",
    "plug_in_algorithm",
    "prediction_changes",
    "rate_cost",
    "regret_bound",
    "sensitivity",
    "slice_errors",
]
