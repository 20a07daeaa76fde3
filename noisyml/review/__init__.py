"""The review loop: a sample to check, fixes to accept, and writing those into the data."""

from noisyml.readers.spreadsheet import write_table
from noisyml.review.apply import apply_fixes
from noisyml.review.data_file import with_content
from noisyml.review.plan import plan_review, sample_size
from noisyml.review.side_files import read_proba, read_rates
from noisyml.review.tables import (
    check_sheet,
    fixes_table,
    is_filled_in,
    is_reviewed,
    predictions_table,
    sheet_for,
)
from noisyml.review.verified import Verified, after_fixes, read_verified

__all__ = [
    "Verified",
    "after_fixes",
    "apply_fixes",
    "check_sheet",
    "fixes_table",
    "is_filled_in",
    "is_reviewed",
    "plan_review",
    "predictions_table",
    "read_proba",
    "read_rates",
    "read_verified",
    "sample_size",
    "sheet_for",
    "with_content",
    "write_table",
]
