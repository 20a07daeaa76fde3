"""Learn from multi-label data whose tags are partly wrong or missing.

Names are imported on first use, so that ``import noisyml`` stays quick.
"""

from typing import TYPE_CHECKING

from noisyml._base.exports import on_demand
from noisyml._version import __version__ as __version__

if TYPE_CHECKING:
    from noisyml.correction import (
        CCMN,
        NCEFP,
        NCOC,
        NCPLUG,
        ForwardClassifier,
        NoisyClassifier,
        NoisyMulticlassClassifier,
    )
    from noisyml.diagnostics import find_label_errors
    from noisyml.estimation import Estimate, NoiseEstimate, estimate_noise, rows_to_verify
    from noisyml.features import Featurizer
    from noisyml.labels import Votes
    from noisyml.noise import CCN, IFN, STSN, GroupNoise
    from noisyml.readers import read_dataset
    from noisyml.report import write_report
    from noisyml.review import plan_review
    from noisyml.storage import load, save
    from noisyml.workflows.audit import audit
    from noisyml.workflows.audit_result import AuditResult
    from noisyml.workflows.fit import fit

_EXPORTS = {
    "labels": ("Votes",),
    "noise": ("CCN", "IFN", "STSN", "GroupNoise"),
    "losses": (),
    "evaluation": (),
    "cpe": (),
    "estimation": ("Estimate", "NoiseEstimate", "estimate_noise", "rows_to_verify"),
    "correction": (
        "CCMN",
        "NCEFP",
        "NCOC",
        "NCPLUG",
        "ForwardClassifier",
        "NoisyClassifier",
        "NoisyMulticlassClassifier",
    ),
    "partial": (),
    "diagnostics": ("find_label_errors",),
    "comparison": (),
    "readers": ("read_dataset",),
    "features": ("Featurizer",),
    "storage": ("load", "save"),
    "review": ("plan_review",),
    "data": (),
    "report": ("write_report",),
    "workflows.audit": ("audit",),
    "workflows.audit_result": ("AuditResult",),
    "workflows.fit": ("fit",),
}

__all__ = [
    "CCMN",
    "CCN",
    "IFN",
    "NCEFP",
    "NCOC",
    "NCPLUG",
    "STSN",
    "AuditResult",
    "Estimate",
    "Featurizer",
    "ForwardClassifier",
    "GroupNoise",
    "NoiseEstimate",
    "NoisyClassifier",
    "NoisyMulticlassClassifier",
    "Votes",
    "audit",
    "estimate_noise",
    "find_label_errors",
    "fit",
    "load",
    "plan_review",
    "read_dataset",
    "rows_to_verify",
    "save",
    "write_report",
]


__getattr__ = on_demand(__name__, _EXPORTS)


def __dir__() -> list[str]:
    return sorted([*__all__, *filter(str.isidentifier, _EXPORTS)])
