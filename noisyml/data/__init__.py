"""File readers, the Featurizer, generated data and saved models."""

from noisyml.data.dataset import Dataset
from noisyml.data.featurizer import Featurizer
from noisyml.data.generated import SyntheticTask, make_digit_pairs, make_f1_task, make_hamming_task
from noisyml.data.read import read_dataset
from noisyml.data.storage import load, save

__all__ = [
    "Dataset",
    "Featurizer",
    "SyntheticTask",
    "load",
    "make_digit_pairs",
    "make_f1_task",
    "make_hamming_task",
    "read_dataset",
    "save",
]
