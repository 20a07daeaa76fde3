"""Columns of text, categories and numbers become features."""

from noisyml.features.copies import differing_copies, find_copies
from noisyml.features.featurizer import Featurizer

__all__ = ["Featurizer", "differing_copies", "find_copies"]
