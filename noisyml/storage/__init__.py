"""The files that noisyml saves for itself. Nothing is pickled."""

from noisyml._base.state import Storable
from noisyml.storage.audit_file import Audit, data_checksum, load_audit, save_audit
from noisyml.storage.model_file import load, save

__all__ = ["Audit", "Storable", "data_checksum", "load", "load_audit", "save", "save_audit"]
