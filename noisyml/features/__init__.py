"""Columns of text, categories and numbers become features."""

from noisyml.features.featurizer import Featurizer

__all__ = ["Featurizer"]
