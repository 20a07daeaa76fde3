"""File readers, the Featurizer, generated data and saved models."""

from noisyml.data.dataset import Dataset
from noisyml.data.featurizer import Featurizer
from noisyml.data.generated import make_digit_pairs
from noisyml.data.read import read_dataset
from noisyml.data.storage import load, save

__all__ = ["Dataset", "Featurizer", "make_digit_pairs", "load", "read_dataset", "save"]
