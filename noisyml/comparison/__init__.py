"""Cross-validated comparisons of learners over several data sets. They return tables."""

from noisyml.comparison.methods import METHODS, make_method
from noisyml.comparison.run import compare
from noisyml.comparison.tables import Comparison

__all__ = ["METHODS", "Comparison", "compare", "make_method"]
