"""Columns of text, pictures, categories and numbers become features."""

from noisyml._base.files import cache_folder
from noisyml.features.copies import differing_copies, find_copies
from noisyml.features.featurizer import Featurizer
from noisyml.features.pictures import thumbnail, thumbnail_uri

__all__ = ["Featurizer", "cache_folder", "differing_copies", "find_copies", "thumbnail", "thumbnail_uri"]
