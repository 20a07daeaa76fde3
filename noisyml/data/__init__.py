"""Generated data. The readers, the Featurizer, ``save`` and ``load`` can be imported from here too."""

from noisyml.data.generated import SyntheticTask, make_digit_pairs, make_f1_task, make_hamming_task
from noisyml.features.featurizer import Featurizer
from noisyml.readers.dataset import Dataset
from noisyml.readers.read import read_dataset
from noisyml.storage.model_file import load, save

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
