"""Learners for candidate sets: every true tag is given, false ones too, and a few rows are verified."""

from typing import TYPE_CHECKING

from noisyml._base.exports import on_demand

if TYPE_CHECKING:
    from noisyml.partial.fpml import FPML
    from noisyml.partial.natal import NATAL
    from noisyml.partial.parvls import PARVLS
    from noisyml.partial.pase import PASE
    from noisyml.partial.pmlmd import PMLMD
    from noisyml.partial.upml import UPML

__all__ = ["FPML", "NATAL", "PARVLS", "PASE", "PMLMD", "UPML"]
__getattr__ = on_demand(__name__, {name.lower(): (name,) for name in __all__})
