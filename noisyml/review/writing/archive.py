"""Copy a zip archive, as workbooks and npz files are, with some members replaced."""

import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path


def copy_archive(archive: zipfile.ZipFile, changed: Mapping[str, bytes], path: Path) -> None:
    with zipfile.ZipFile(path, "w") as copy:
        for member in archive.infolist():
            entry = zipfile.ZipInfo(member.filename, member.date_time)
            entry.compress_type, entry.external_attr = member.compress_type, member.external_attr
            if member.filename in changed:
                copy.writestr(entry, changed[member.filename])
                continue
            entry.file_size = member.file_size
            with archive.open(member) as source, copy.open(entry, "w") as target:
                shutil.copyfileobj(source, target)
