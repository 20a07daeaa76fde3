"""How true labels turn into given ones. Each model is a set of independent blocks."""

from noisyml.noise.base import NoiseModel
from noisyml.noise.blocks import Block
from noisyml.noise.ccn import CCN
from noisyml.noise.groups import STSN, GroupNoise
from noisyml.noise.ifn import IFN

__all__ = ["CCN", "IFN", "STSN", "Block", "GroupNoise", "NoiseModel"]
