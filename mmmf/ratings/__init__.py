"""The table of ratings, its ids and its scale, and the readers that make one.

A source becomes a `Sheet` of raw cells (formats/). layout.py says which column is which, long.py
or wide.py reads those columns, and levels.py finds their scale. reading.py joins the steps.
"""

from mmmf.ratings.account import Account
from mmmf.ratings.features import read_features
from mmmf.ratings.formats.folder import data_files
from mmmf.ratings.ids import Ids
from mmmf.ratings.levels import infer_scale
from mmmf.ratings.long import latest
from mmmf.ratings.pairs import Pairs, open_pairs, read_pairs
from mmmf.ratings.person import Person, read_person
from mmmf.ratings.reading import Reading, as_ratings, read, read_columns, read_ratings
from mmmf.ratings.scale import Scale
from mmmf.ratings.table import Ratings
from mmmf.ratings.titles import read_titles
from mmmf.ratings.wide import Wide
from mmmf.ratings.writing import check_table_path, write_table

__all__ = [
    "Account",
    "Ids",
    "Pairs",
    "Person",
    "Ratings",
    "Reading",
    "Scale",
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
