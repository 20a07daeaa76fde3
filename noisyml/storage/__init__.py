"""The files that noisyml saves for itself. Nothing is pickled."""

from noisyml._state import Storable
from noisyml.storage.model_file import load, save

__all__ = ["Storable", "load", "save"]
