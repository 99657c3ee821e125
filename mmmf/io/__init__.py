"""Reading tables of ratings, and writing results.

A source becomes a `Sheet` of raw cells (formats/). infer/ decides which column is which and
what the ratings' scale is. reading.py joins the steps.
"""

from mmmf.io.features import read_features
from mmmf.io.formats.folder import data_files
from mmmf.io.infer.interpretation import Interpretation
from mmmf.io.infer.levels import infer_scale
from mmmf.io.infer.long import latest
from mmmf.io.pairs import Pairs, open_pairs, read_pairs
from mmmf.io.person import Person, read_person
from mmmf.io.reading import Reading, as_ratings, read, read_columns, read_ratings
from mmmf.io.titles import read_titles
from mmmf.io.wide_table import Wide
from mmmf.io.writing import check_table_path, write_table

__all__ = [
    "Interpretation",
    "Pairs",
    "Person",
    "Reading",
    "Wide",
    "as_ratings",
    "check_table_path",
    "data_files",
    "infer_scale",
    "latest",
    "open_pairs",
    "read",
    "read_columns",
    "read_features",
    "read_pairs",
    "read_person",
    "read_ratings",
    "read_titles",
    "write_table",
]
