"""A file or a frame becomes a ``Dataset``."""

from noisyml.readers.dataset import Dataset
from noisyml.readers.read import read_dataset
from noisyml.readers.summary import describe_dataset

__all__ = ["Dataset", "describe_dataset", "read_dataset"]
