"""A file becomes a ``Dataset``."""

from noisyml.readers.dataset import Dataset
from noisyml.readers.read import read_dataset

__all__ = ["Dataset", "read_dataset"]
