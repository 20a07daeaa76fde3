"""What if the estimate is wrong, does the noise model fit, and which labels should be fixed?"""

from noisyml.diagnostics.bounds.cost import RateCost, rate_cost
from noisyml.diagnostics.bounds.forward import ForwardBound, forward_bound
from noisyml.diagnostics.bounds.margins import DataBound, data_bound
from noisyml.diagnostics.bounds.measured import MeasuredRegret, measured_regret
from noisyml.diagnostics.bounds.theorems import RegretBound, plug_in_algorithm, regret_bound
from noisyml.diagnostics.bounds.worst_case import prediction_changes, sensitivity
from noisyml.diagnostics.checks import check_assumptions
from noisyml.diagnostics.label_errors import find_label_errors

__all__ = [
    "DataBound",
    "ForwardBound",
    "MeasuredRegret",
    "RateCost",
    "RegretBound",
    "check_assumptions",
    "data_bound",
    "find_label_errors",
    "forward_bound",
    "measured_regret",
    "plug_in_algorithm",
    "prediction_changes",
    "rate_cost",
    "regret_bound",
    "sensitivity",
]
