"""What if the estimate is wrong, does the noise model fit, and which labels should be fixed?"""

from noisyml.diagnostics.bounds.data_bound import DataBound, data_bound
from noisyml.diagnostics.bounds.forward_bound import ForwardBound, forward_bound
from noisyml.diagnostics.bounds.measured_regret import MeasuredRegret, measured_regret
from noisyml.diagnostics.bounds.rate_cost import RateCost, rate_cost
from noisyml.diagnostics.bounds.regret_bound import RegretBound, plug_in_algorithm, regret_bound
from noisyml.diagnostics.bounds.sensitivity import prediction_changes, sensitivity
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
