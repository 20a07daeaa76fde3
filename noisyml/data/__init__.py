"""Read data files, and turn raw columns into features."""

from noisyml.data.dataset import Dataset
from noisyml.data.featurizer import Featurizer
from noisyml.data.generated import make_digit_pairs
from noisyml.data.read import read_dataset

__all__ = ["Dataset", "Featurizer", "make_digit_pairs", "read_dataset"]
