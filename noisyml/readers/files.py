"""Get at a file's text: unpack it within the limits, and tell its encoding and format."""

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bs4 import UnicodeDammit

from noisyml._base.messages import Option, errors_starting_with, note, refusal
from noisyml.labels.names import name_some
from noisyml.readers import limits, signatures
from noisyml.readers.signatures import FORMATS, SUFFIXES, refuse_by_start, refuse_by_suffix

_OPENERS: dict[bytes, Callable[[Path], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    b"BZh9": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_CHUNK_BYTES = 2**20
_SNIFFED_LINES = 50  # how many lines of a file, or files of a folder, show its format
_REGULAR_SHARE = 0.7  # of a table's lines, at least this share has equally many delimiters
_FASTTEXT = b"__label__"
_HIDDEN = re.compile(r"\..*|__MACOSX|__pycache__|@eaDir|Thumbs\.db|desktop\.ini", re.IGNORECASE)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Start the message of any ValueError with the file's name."""
    with errors_starting_with(f"{path.name}: "):
        yield


@contextmanager
def reading(format: str, *errors: type[Exception], remedy: str = "Export it again") -> Iterator[None]:
    """Turn these errors of a library into a message for the user."""
    try:
        yield
    except errors as error:
        raise ValueError(f"This cannot be read as {format} ({error}). {remedy}.") from None


@dataclass(frozen=True)
class TextFile:
    """The unpacked bytes of a file that is known to decode, apart from any byte order ``mark``."""

    mark: bytes
    data: bytes
    encoding: str
    newline: str = ""  # the one mark that ends a line, if not any

    def lines(self) -> Iterator[str]:
        """The lines with their line ends, whichever those are."""
        return io.TextIOWrapper(io.BytesIO(self.data), self.encoding, newline=self.newline)

    def encode(self, content: str) -> bytes:
        """Other text as this file would hold it: with its own mark, and not one that the codec adds."""
        return self.mark + content.encode(self.encoding).removeprefix("".encode(self.encoding))


def read_text(path: Path, encoding: str | None = None) -> TextFile:
    """Read a text file, which may be packed with gzip, bzip2 or xz."""
    data = _unpack(path)
    refuse_by_start(data[:32])
    if re.fullmatch(rb"[\s\0\xef\xbb\xbf\xff\xfe]*", data):  # spaces and byte order marks
        raise ValueError("The file is empty. Export the data again.")
    decoded = UnicodeDammit(data, user_encodings=[encoding] if encoding else ["utf-8", "windows-1252"])
    content, used = decoded.unicode_markup or "", str(decoded.original_encoding)
    if encoding:
        _check_encoding(decoded.markup, decoded.detector.sniffed_encoding or encoding)
    elif re.match(r"[^\r\n]*[\r\n]?\0", content):
        raise refusal(
            "The file has zero bytes, as UTF-16 without a byte order mark does. If it is that, set ",
            Option("encoding"),
            " to 'utf-16-le' or 'utf-16-be'.",
        )
    if decoded.contains_replacement_characters:
        raise refusal("The file's encoding is unknown. Save it as UTF-8, or set ", Option("encoding"), ".")
    if not (encoding or used.startswith("utf")):
        note(
            f"{path.name} is not Unicode and was read as {used}. If that is wrong, set ",
            Option("encoding"),
            ".",
        )
    return TextFile(data[: len(data) - len(decoded.markup)], decoded.markup, used)


def filled_lines(lines: dict[int, str], path: Path) -> dict[int, str]:
    """The lines that hold anything, by their numbers, with a word about the empty ones between them."""
    filled = {number: line for number, line in lines.items() if line}
    first, last = min(filled, default=0), max(filled, default=0)
    if empty := [number for number in lines if first < number < last and number not in filled]:
        note(f"{path.name}: line {name_some(empty)} is empty and was skipped.")
    return filled


def _open(path: Path) -> io.BufferedIOBase:
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
    return path.open("rb") if opener is None else opener(path)


def _unpack(path: Path, max_bytes: int | None = None) -> bytes:
    packed, buffer, line_bytes, n_lines = path.stat().st_size, io.BytesIO(), 0, 0
    limits.UNPACKED_BYTES.check(packed)
    with _open(path) as file:
        try:
            while (max_bytes is None or buffer.tell() < max_bytes) and (chunk := file.read(_CHUNK_BYTES)):
                buffer.write(chunk)
                ends = max(chunk.count(b"\n"), chunk.count(b"\r"))
                n_lines, line_bytes = n_lines + ends, 0 if ends else line_bytes + len(chunk)
                if ".json" not in map(str.lower, path.suffixes):  # one JSON array is often a single line
                    limits.LINE_BYTES.check(line_bytes, f"Line {n_lines + 1}")
                limits.ROWS.check(n_lines)
                limits.check_unpacked(buffer.tell(), packed)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"The file is damaged or cut off ({error}). Copy or export it again.") from None
    return buffer.getvalue()


def _check_encoding(data: bytes, encoding: str) -> None:
    try:
        data.decode(encoding)
    except LookupError:
        raise refusal(
            Option("encoding"), f" is {encoding!r}, which is no text encoding. Try 'cp1252'."
        ) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise refusal(
            f"Line {line} is not valid {encoding}. Save the file as UTF-8, or set ", Option("encoding"), "."
        ) from None


def open_zip(path: Path, kind: str) -> zipfile.ZipFile:
    """Open an archive whose content is within the limits."""
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        with path.open("rb") as file:
            if not (start := file.read(32)).startswith(b"PK"):
                refuse_by_start(start)
        raise ValueError(f"This is not an {kind} file, or it is empty or cut off. Export it again.") from None
    try:
        limits.check_unpacked(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
    except ValueError:
        archive.close()
        raise
    return archive


def format_suffix(path: Path) -> str:
    """The extension in lower case, apart from that of any packing: ``.csv`` for ``a.CSV.gz``."""
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix


def files_below(folder: Path) -> Iterator[Path]:
    """The files at any depth, in the order of their names. Hidden ones and the systems' own are left out."""
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_raise):
        # A link to a folder that is being walked would never end.
        walked = {each.resolve() for each in (Path(parent), *Path(parent).parents)}
        folders[:] = sorted(
            name
            for name in folders
            if not _HIDDEN.fullmatch(name) and Path(parent, name).resolve() not in walked
        )
        yield from (Path(parent, name) for name in sorted(files) if not _HIDDEN.fullmatch(name))


def _raise(error: OSError) -> None:
    raise error


def find_format(path: Path, format: str | None = None) -> str:
    """One of ``FORMATS``: as stated, by the file's extension, or else by its first lines."""
    if format is not None:
        if format not in FORMATS:
            raise refusal(Option("format"), f" must be one of {', '.join(FORMATS)}, not {format!r}.")
        return format
    if path.is_dir():
        return _folder_format(path)
    suffix = format_suffix(path)
    named = SUFFIXES.get(suffix)
    if named == "npz" and _is_one_sparse_matrix(path):
        return "matrix"
    if named not in (None, "csv"):
        return str(named)
    start = _unpack(path, _CHUNK_BYTES)
    if found := next((name for mark, name in signatures.STARTS.items() if start.startswith(mark)), None):
        return found
    if start.startswith(b"PK") and re.search(rb"xl/(workbook|worksheets)", start) and suffix != ".xlsb":
        return "xlsx"
    lines = _first_lines(start)
    if suffix != ".xls" or not _is_delimited(lines):  # web sites give that name to tab-separated text
        refuse_by_suffix(suffix)
    first = next((line for line in lines if line[:1] not in b"#%"), b"")
    if first.startswith(_FASTTEXT) and not re.search(rb"[,;]" + _FASTTEXT, first):
        return "fasttext"
    if first.lower().startswith(b"@relation"):
        return "arff"
    if re.match(rb'\[?\s*\{\s*"[^"]*"\s*:' if named else rb"\[?\s*\{|\[$", first):
        return "jsonl"
    if named == "csv":
        return named
    refuse_by_start(start)
    if any(re.search(rb"(^|\s)" + _FASTTEXT, line) for line in lines[:_SNIFFED_LINES]) and (
        _FASTTEXT in first or not _is_delimited(lines)
    ):
        return "fasttext"
    if re.match(rb"[-+\d][-+\d,.: ]* \S*\|\w* [^\s|]+( [^\s|]+)*($| \|\w)", first):
        refuse_by_suffix(".vw")
    if re.fullmatch(rb"\d+ \d+", first) and all(re.match(rb"\d+:", line) for line in lines[1:_SNIFFED_LINES]):
        return "matrix"
    return "libsvm" if re.match(rb"\d+\s+\d+\s+\d+$|([-+.\de, ]*\s)?(qid|\d+):[-+.\d]", first) else "csv"


def is_unrecognised(path: Path) -> bool:
    """Whether neither the extension nor the first lines of a text file show that it is a table."""
    return format_suffix(path) not in SUFFIXES and not _is_delimited(
        _first_lines(_unpack(path, _CHUNK_BYTES))
    )


def _first_lines(start: bytes) -> list[bytes]:
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    return [line for line in map(bytes.strip, text.splitlines()) if line]


def _is_delimited(lines: list[bytes]) -> bool:
    """Whether some delimiter occurs equally often on most lines, outside quotation marks."""
    bare = [re.sub(rb'"[^"]*"', b"", line) for line in lines[:_SNIFFED_LINES]]
    for mark in (b",", b";", b"\t", b"|"):
        for count, n_lines in Counter(line.count(mark) for line in bare).most_common(1):
            if count and n_lines >= _REGULAR_SHARE * len(bare):
                return True
    return False


def _is_one_sparse_matrix(path: Path) -> bool:
    """Whether ``scipy.sparse.save_npz`` wrote this file."""
    with open_zip(path, "npz") as archive:
        return {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist())


def _folder_format(folder: Path) -> str:
    """Parquet, pictures or Arrow, whichever there are most files of; or else the commonest kind of table."""
    counts: Counter[str] = Counter()
    for file in files_below(folder):
        suffix = format_suffix(file)
        counts["pictures" if suffix in signatures.PICTURE_SUFFIXES else SUFFIXES.get(suffix, "other")] += 1
        if max(counts["parquet"], counts["pictures"]) > _SNIFFED_LINES:
            break
    for formats in (("parquet", "pictures", "arrow"), ("csv", "jsonl", "xlsx", "fasttext")):
        if counts[format := max(formats, key=counts.__getitem__)]:
            return format
    if counts and not counts["other"]:
        raise ValueError("A folder must hold tables, or a subfolder of pictures per class. Name one file.")
    return "parquet"  # whose files may have no extension
