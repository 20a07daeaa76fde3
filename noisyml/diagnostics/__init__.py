"""What if the estimate is wrong, does the noise model fit, and which labels should be fixed?"""

from noisyml.diagnostics.bounds import RegretBound, plug_in_algorithm, regret_bound
from noisyml.diagnostics.checks import check_assumptions
from noisyml.diagnostics.label_errors import find_label_errors
from noisyml.diagnostics.worst_case import prediction_changes, sensitivity

__all__ = [
    "RegretBound",
    "check_assumptions",
    "find_label_errors",
    "plug_in_algorithm",
    "prediction_changes",
    "regret_bound",
    "sensitivity",
]
