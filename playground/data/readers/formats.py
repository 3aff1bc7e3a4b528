"""Choose the reader for a table's file, or explain why there is none."""

import re
from collections.abc import Callable
from pathlib import Path

from playground.data.readers.delimited import read_delimited
from playground.data.readers.files import check_size, is_parquet, open_text
from playground.data.readers.grid import RawTable, ReadContext
from playground.data.readers.records import read_arff, read_json, read_parquet
from playground.data.readers.workbooks import WORKBOOK_SUFFIXES, read_workbook
from playground.errors import UserError

GridReader = Callable[[Path, ReadContext], RawTable]

_READERS: dict[str, GridReader] = {
    **dict.fromkeys(WORKBOOK_SUFFIXES, read_workbook),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    ".arff": read_arff,
}
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".data", ".dat", *_READERS)

_AS_CSV, _AS_NPZ = "Save the table as CSV.", "Save its arrays as x and y in an .npz file."
_UNSUPPORTED = {
    r"\.(tar|tgz|7z|rar|zst)": ("an archive of a kind that", "Unpack it first."),
    r"\.(pkl|pickle|joblib|pt|pth)": ("a pickle, which can run code and so", _AS_NPZ),
    r"\.(npy|h5|hdf5?|nc|mat)": ("a file of arrays that", _AS_NPZ),
    r"\.(db|sqlite3?|mdb|accdb)": ("a database, which", _AS_CSV),
    r"\.(sav|dta|sas7bdat|xpt|rds|rdata|rda)": ("a statistics program's file, which", _AS_CSV),
    r"\.(feather|arrow|orc|avro|numbers|xml|html?)": ("in a format that", _AS_CSV),
    r"\.(pdf|docx?|odt|rtf|pptx?)": ("a document, which", "Save it as plain text or CSV."),
    r"\.(wav|mp3|flac|ogg|mp4|mov|avi|mkv)": ("sound or video, which", _AS_NPZ),
    r"\.(svg|psd|dcm|nii|jxl|cr2|nef|dng)": ("an image in a format that", "Save it as PNG."),
}
_SIGNATURES = {
    b"PK\x03\x04": "a zip file or a workbook. Give it a name that ends in .zip or .xlsx",
    b"\xd0\xcf\x11\xe0": "an old workbook. Give it a name that ends in .xls",
    b"\x1f\x8b": "compressed. Give it a name that ends in .gz",
    b"%PDF-": "a PDF document. Save the table as CSV",
    b"SQLite format 3": "an SQLite database. Save the table as CSV",
}


def check_supported(path: Path) -> None:
    """Raise a specific error for a known binary format, which would otherwise fail to decode."""
    suffix = path.suffix.lower()
    for pattern, (what, advice) in _UNSUPPORTED.items():
        if re.fullmatch(pattern, suffix):
            raise UserError(f"As {suffix}, it is {what} cannot be read. {advice}")
    with path.open("rb") as file:
        start = file.read(16)
    for signature, words in _SIGNATURES.items():
        if start.startswith(signature) and suffix not in WORKBOOK_SUFFIXES:
            raise UserError(f"It is {words}.")


def reader_for(path: Path, encoding: str | None) -> GridReader:
    """Choose a reader by the file's suffix, or for an unknown suffix by how the text begins."""
    check_supported(path)
    if reader := read_parquet if is_parquet(path) else _READERS.get(path.suffix.lower()):
        return reader
    with open_text(path, encoding) as file:
        start = file.read(2**16)
    if re.match(r'\s*(\[\s*)?\{\s*"', start):
        return read_json
    return read_arff if re.match(r"(?i)(\s*%.*\n)*+\s*@relation\s", start) else read_delimited


def read_grid(path: Path, context: ReadContext) -> RawTable:
    """Read the cells of an uncompressed file."""
    check_size(path.stat().st_size, "It has")
    return reader_for(path, context.options.encoding)(path, context)
