"""Learners for candidate sets: every true tag is given, false ones too, and a few rows are verified."""

from noisyml.partial.fpml import FPML
from noisyml.partial.natal import NATAL
from noisyml.partial.parvls import PARVLS
from noisyml.partial.pase import PASE
from noisyml.partial.pmlmd import PMLMD
from noisyml.partial.upml import UPML

__all__ = ["FPML", "NATAL", "PARVLS", "PASE", "PMLMD", "UPML"]
