"""Learners that correct for the noise, as scikit-learn estimators and as PyTorch modules."""

from noisyml.correction.automatic import NoisyClassifier
from noisyml.correction.learners import CCMN, NCEFP, NCOC, NCPLUG, ForwardClassifier
from noisyml.correction.modules import CCMNLoss, Decoder, ForwardLoss, NCEFPLoss, NCOCLoss

__all__ = [
    "CCMN",
    "NCEFP",
    "NCOC",
    "NCPLUG",
    "CCMNLoss",
    "Decoder",
    "ForwardClassifier",
    "ForwardLoss",
    "NCEFPLoss",
    "NCOCLoss",
    "NoisyClassifier",
]
