"""Learners that correct for the noise, as scikit-learn estimators and as PyTorch modules."""

from typing import TYPE_CHECKING

from noisyml._base.exports import on_demand
from noisyml.correction.automatic import NoisyClassifier
from noisyml.correction.ccmn import CCMN
from noisyml.correction.coding import DecisionRule, LeastExpectedLoss
from noisyml.correction.forward import ForwardClassifier
from noisyml.correction.multiclass import NoisyMulticlassClassifier
from noisyml.correction.ncefp import NCEFP
from noisyml.correction.ncoc import NCOC
from noisyml.correction.ncplug import NCPLUG

if TYPE_CHECKING:
    from noisyml.correction.neural.modules import CCMNLoss, Decoder, ForwardLoss, NCEFPLoss, NCOCLoss

__getattr__ = on_demand(
    __name__, {"neural.modules": ("CCMNLoss", "Decoder", "ForwardLoss", "NCEFPLoss", "NCOCLoss")}
)

__all__ = [
    "CCMN",
    "NCEFP",
    "NCOC",
    "NCPLUG",
    "CCMNLoss",
    "DecisionRule",
    "Decoder",
    "ForwardClassifier",
    "ForwardLoss",
    "LeastExpectedLoss",
    "NCEFPLoss",
    "NCOCLoss",
    "NoisyClassifier",
    "NoisyMulticlassClassifier",
]
