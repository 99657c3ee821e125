"""Formats that mmmf does not read. The error names the format and says how to convert it."""

import re

from mmmf.errors import InputError
from mmmf.io.formats.files import File


def _in_python(call: str) -> str:
    """Return the advice to load a file in Python with the function `call`."""
    return f"Load it with {call}, and pass that to mmmf or save it as CSV or Parquet."


_SAVE_AS = "Open it, and save it as .xlsx or CSV."
_EXPORT = "Export the table of ratings as CSV."
_UNPACK = "Unpack it first."

# Each entry has the format's name, its first bytes, its suffixes, and advice for the user.
_FORMATS: list[tuple[str, bytes | None, str, str]] = [
    (
        "an old Excel workbook (.xls), or one with a password",
        rb"\xd0\xcf\x11\xe0",
        ".xls",
        "Open it, and save it as .xlsx or CSV, without a password.",
    ),
    ("a binary Excel workbook (.xlsb)", None, ".xlsb", _SAVE_AS),
    ("an OpenDocument file", rb"PK.{28}mimetype.{0,40}vnd\.oasis", ".ods", _SAVE_AS),
    ("an Apple Numbers file", None, ".numbers", _SAVE_AS),
    ("a Word document", None, ".docx", _EXPORT),
    ("a PDF document", rb"%PDF-", "", _EXPORT),
    ("a web page", rb"(?i)\s*<(!doctype html|html|table)\b", "", _in_python("pandas.read_html")),
    ("an XML file", rb"(\xef\xbb\xbf)?<\?xml ", "", _in_python("pandas.read_xml")),
    ("a MATLAB file", rb"MATLAB \d\.\d MAT", ".mat", _in_python("scipy.io.loadmat")),
    ("an R data file", rb"RD[XAB]\d\n", ".rda .rdata", "In R, load() it and use write.csv()."),
    ("an R data file", rb"X\n\0\0\0", ".rds", "In R, use write.csv(readRDS(...), ...)."),
    ("a SAS file", rb"HEADER RECORD\*{7}LIB", ".sas7bdat .xpt", _in_python("pandas.read_sas")),
    ("an SPSS portable file", rb".{40}ASCII SPSS PORT FILE", ".por", "Save it as .sav."),
    ("a NumPy file", rb"\x93NUMPY", ".npz", _in_python("numpy.load or scipy.sparse.load_npz")),
    ("a pickle", rb"\x80[\x02-\x05]", ".pkl .pickle", _in_python("pandas.read_pickle")),
    ("an HDF5 file", rb"\x89HDF\r\n", "", _in_python("pandas.read_hdf or h5py")),
    ("a Feather or Arrow file", rb"ARROW1\0|FEA1\0", ".arrow", _in_python("pyarrow")),
    ("an ORC file", rb"ORC[\0-\x08\n\x11]", ".orc", _in_python("pandas.read_orc")),
    ("an Avro file", rb"Obj\x01", "", _in_python("polars.read_avro")),
    ("an SQLite database", rb"SQLite format 3\0", "", _in_python("pandas.read_sql")),
    ("a DuckDB database", rb".{8}DUCK.\0", "", _in_python("duckdb")),
    ("an Access database", rb".{4}Standard (Jet|ACE) DB", "", _EXPORT),
    ("a tar archive", rb".{257}ustar[\0 ]", "", _UNPACK),
    ("a 7-Zip or RAR archive", rb"7z\xbc\xaf|Rar!\x1a", "", _UNPACK),
    ("a saved model", rb"PK.{28}model\.json", "", "A table is needed here."),
]


def refuse_foreign(file: File) -> None:
    """Raise InputError, with advice, if the file is in a known format that mmmf does not read.

    A suffix counts only for a binary file, since many an .xls export is really delimited text.
    """
    is_misnamed = file.suffix == ".xls" and file.start.startswith(b"PK")  # an .xlsx
    for what, start, suffixes, advice in _FORMATS:
        by_suffix = file.is_binary and not is_misnamed and file.suffix in suffixes.split()
        if by_suffix or (start and re.match(start, file.start, re.DOTALL)):
            raise InputError(f"{file.name} is {what}, which mmmf does not read. {advice}")
