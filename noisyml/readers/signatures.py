"""What tells formats apart: the extensions of those that are read, and the marks of those that are not."""

_EXTENSIONS = {
    "csv": ".csv .tsv",
    "xlsx": ".xlsx .xlsm",
    "jsonl": ".jsonl .json .ndjson",
    "parquet": ".parquet .pq",
    "arrow": ".arrow .feather .ipc",
    "fasttext": ".fasttext",
    "arff": ".arff",
    "libsvm": ".libsvm .svm",
    "npz": ".npz",
    "mat": ".mat",
    "matrix": ".mtx .npy",
}
FORMATS = (*_EXTENSIONS, "pictures")
SUFFIXES = {suffix: format for format, suffixes in _EXTENSIONS.items() for suffix in suffixes.split()}
STARTS = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"MATLAB 5.0": "mat",
    b"%%MatrixMarket": "matrix",
    b"\x93NUMPY": "matrix",
}
_PICTURES = ".jpg .jpeg .jfif .png .gif .bmp .tif .tiff .webp .avif .ppm .pgm"
PICTURE_SUFFIXES = _PICTURES.split()

_EXPORT = "Export the table as Parquet or JSON Lines"
_UNPACK = "Unpack it, and name the file or folder inside"
_SAVE = "Save it as xlsx"
_NAME_FOLDER = "Name a folder with one subfolder of pictures per class"
_PULL = "Fetch the file with 'git lfs pull'"
# What it is, what to do, its extensions, and the bytes that it starts with.
_NOT_READ: list[tuple[str, str, str, tuple[bytes, ...]]] = [
    ("an old Excel workbook (xls), or one with a password", _SAVE, ".xls", (b"\xd0\xcf\x11\xe0",)),
    ("a binary Excel workbook (xlsb)", _SAVE, ".xlsb", ()),
    ("an OpenDocument spreadsheet (ods)", _SAVE, ".ods .fods", ()),
    ("an Apple Numbers spreadsheet", "Export it as xlsx", ".numbers", ()),
    (
        "a pickle, which could run code when loaded",
        f"If you trust it, load it yourself. {_EXPORT}",
        ".pkl .pickle .joblib .pt .pth .dump",
        (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
    ),
    ("a MATLAB 7.3 file", "Save it in MATLAB with the option -v7", "", (b"MATLAB 7.3",)),
    ("an HDF5 file", "Save its arrays X and Y with numpy.savez", ".h5 .hdf5 .hdf .h5ad", (b"\x89HDF",)),
    ("an SQLite database", _EXPORT, ".sqlite .sqlite3 .db", (b"SQLite format",)),
    ("a DuckDB database", _EXPORT, ".duckdb", ()),
    ("an R data file", _EXPORT, ".rds .rda .rdata", (b"RDX2\n", b"RDX3\n")),
    ("an SPSS file", _EXPORT, ".sav .zsav", (b"$FL2",)),
    ("a Stata file", _EXPORT, ".dta", (b"<stata_dta>",)),
    ("a SAS file", _EXPORT, ".sas7bdat .xpt", ()),
    ("an ORC file", _EXPORT, ".orc", ()),
    ("an Avro file", _EXPORT, ".avro", (b"Obj\x01",)),
    ("a TFRecord file", _EXPORT, ".tfrecord .tfrecords", ()),
    ("a spaCy DocBin", _EXPORT, ".spacy", ()),
    ("a safetensors file or a saved model", "Name the data file", ".safetensors .noisyml", ()),
    ("a CoNLL file, with one word per line", _EXPORT, ".conll .conllu .iob", ()),
    ("a Vowpal Wabbit file", "Convert it to LIBSVM", ".vw", ()),
    ("a YAML file", _EXPORT, ".yaml .yml", (b"%YAML",)),
    ("an HTML page", _EXPORT, ".html .htm", (b"<!DOCTYPE html", b"<!doctype html", b"<html")),
    ("an XML file", f"{_EXPORT}; beside a Mulan ARFF file, name that", ".xml .xrff", (b"<?xml",)),
    ("a PDF document", _EXPORT, ".pdf", (b"%PDF-",)),
    ("a Word document", _EXPORT, ".doc .docx .rtf", (b"{\\rtf",)),
    ("a picture", _NAME_FOLDER, _PICTURES, (b"\x89PNG", b"\xff\xd8\xff")),
    ("an archive", _UNPACK, ".tar .tgz .7z .rar", (b"7z\xbc\xaf", b"Rar!\x1a")),
    ("a zip archive", _UNPACK, ".zip", (b"PK\x03\x04",)),
    ("packed with Zstandard or LZ4", _UNPACK, ".zst .lz4", (b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18")),
    ("a Git LFS pointer, not the data itself", _PULL, "", (b"version https://git-lfs",)),
]


def refuse_by_suffix(suffix: str) -> None:
    """Name the format, if this is the extension of one that is not read."""
    for what, remedy, suffixes, _ in _NOT_READ:
        if suffix in suffixes.split():
            raise ValueError(f"This is {what}, a format that noisyml does not read. {remedy}.")


def refuse_by_start(start: bytes) -> None:
    """Name the format, if a file that starts with these bytes is in one that is not read."""
    for what, remedy, _, starts in _NOT_READ:
        if start.removeprefix(b"\xef\xbb\xbf").startswith(starts):
            raise ValueError(
                f"This is not a text file of rows but {what}, which noisyml does not read. {remedy}."
            )
