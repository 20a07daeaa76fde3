"""Write accepted fixes into a copy of a data file."""

from collections.abc import Mapping
from pathlib import Path

from noisyml.review.apply import FixCounts, apply_fixes


def fix_file(data: Path, fixes: Path, out: Path, reading: Mapping[str, object]) -> FixCounts:
    """The library does all of this command: a copy is read back before it is kept."""
    return apply_fixes(data, fixes, out, reading)
