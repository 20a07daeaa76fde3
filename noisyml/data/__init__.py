"""Generated data. The readers, the Featurizer, ``save`` and ``load`` can be imported from here too."""

from noisyml.data.crowd import make_votes
from noisyml.data.generated import SyntheticTask, make_digit_pairs, make_f1_task, make_hamming_task
from noisyml.data.people import LabelledTask, make_close_calls, make_mix_ups
from noisyml.features.featurizer import Featurizer
from noisyml.readers.dataset import Dataset
from noisyml.readers.read import read_dataset
from noisyml.storage.model_file import load, save

__all__ = [
    "Dataset",
    "Featurizer",
    "LabelledTask",
    "SyntheticTask",
    "load",
    "make_close_calls",
    "make_digit_pairs",
    "make_f1_task",
    "make_hamming_task",
    "make_mix_ups",
    "make_votes",
    "read_dataset",
    "save",
]
