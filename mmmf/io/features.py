"""Read side tables, which have a row of features for each user or item."""

import re
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import is_blank, listed, numbers, quote
from mmmf.data.ids import Ids, as_array
from mmmf.data.sparse_row import SparseRow
from mmmf.errors import InputError, NoRowsError, warn
from mmmf.io.formats import open_sheet
from mmmf.io.formats.sheet import Sheet
from mmmf.io.infer import names
from mmmf.io.infer.long import read_ids
from mmmf.io.keywords import Options

_GROUPED = re.compile(r"\W?\d{1,3}([\s,.]\d{3})+([.,]\d+)?")  # $1,200.50


def read_features(
    source: Any, role: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read a table of users or of items (`role`), indexed by id, with NaN for blanks.

    The id is the column named like one, or a frame's index, or else a file's first column.
    A column of numbers is read as numbers, and any other stays text. Row i of an array or a sparse
    matrix is that of the id i, unless it comes as the pair `(ids, matrix)`.
    """
    if isinstance(source, tuple) and len(source) == 2 and getattr(source[1], "ndim", 0) == 2:
        ids, table = as_array(source[0]), read_features(source[1], role)
        if len(ids) != len(table):
            raise InputError(f"There are {len(ids):,} ids for {len(table):,} rows of features.")
        source = table.set_axis(pd.Index(ids, name="id", tupleize_cols=False))
    elif hasattr(source, "tocsr"):
        source = pd.DataFrame({"matrix": SparseRow.split(source)})
    return features_of(open_sheet(source, Options(encoding=encoding)), role)


def read_one_row(source: Any, user: Any, encoding: str | None = None) -> pd.DataFrame:
    """Read one user's features: a dict or Series, a one-row table, or a table with that id."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.DataFrame([dict(source)])
    elif getattr(source, "ndim", 2) == 1:
        source = source[None]
    if hasattr(source, "tocsr"):
        source = read_features(source)
    sheet = open_sheet(source, Options(encoding=encoding))
    if len(sheet) > 1:
        table = features_of(sheet, "user")
        if (row := Ids(table.index).locate([user])[0]) < 0:
            raise InputError(
                f"{sheet.source} has {len(sheet):,} rows of features, and none is for"
                f" {quote(user)}. Give just that person's row."
            )
        return table.iloc[[row]]
    key = _id_column(sheet, "user", by_name=True)
    return _columns(sheet, key, False).set_axis(pd.Index([user], tupleize_cols=False))


def features_of(sheet: Sheet, role: str | None, keep_text: bool = False) -> pd.DataFrame:
    """Return the sheet indexed by its column of ids. Raise InputError if an id's rows differ."""
    key = _id_column(sheet, role) if len(sheet) else None
    table = _columns(sheet, key, keep_text)
    if key is None:
        return table
    ids, positions = read_ids(sheet, key, needed=table.notna().any(axis=1).to_numpy())
    table = table[positions >= 0]
    rows, positions = table.index, positions[positions >= 0]
    is_repeat = is_copy = pd.Index(positions).duplicated()
    if is_repeat.any():
        is_copy = pd.MultiIndex.from_arrays(
            [positions, *table.astype(str).to_numpy().T]
        ).duplicated()
    if (is_rival := is_repeat & ~is_copy).any():
        first = is_rival.argmax()
        raise InputError(
            f"{sheet.where(rows[first], key)}: the id {quote(ids.index[positions[first]])} already"
            " has a different row. Keep one row for each id."
        )
    return table.set_axis(ids.index[positions])[~is_copy]


def _columns(sheet: Sheet, key: int | None, keep_text: bool) -> pd.DataFrame:
    """Return the sheet's columns, except the id column `key` and any row labels."""
    if not len(sheet):
        raise NoRowsError(f"{sheet.source} has no rows of data.")
    columns: dict[str, pd.Series] = {}
    for column, name in enumerate(sheet.names):
        if column != key and not names.is_row_label(name):
            if (label := str(name).strip()) in columns:
                raise InputError(f"{sheet.source}: more than one column is named {quote(label)}.")
            columns[label] = _typed(sheet, column, keep_text).reset_index(drop=True)
    return pd.DataFrame(columns, pd.RangeIndex(len(sheet)))


def _id_column(sheet: Sheet, role: str | None, by_name: bool = False) -> int | None:
    """Return the position of the column of ids, or None if the sheet has none.

    `role` is "user", "item" or None for either. With `by_name`, only a column that is named like an
    id will do.
    """
    roles = [role] if role else ["user", "item"]
    fits = [max(names.fit(name, one) for one in roles) for name in sheet.names]
    if max(fits) >= names.NOUN:
        return int(np.argmax(fits))
    plain = [names.plain(name) for name in sheet.names]
    if "id" in plain:
        return plain.index("id")
    if (by_name or sheet.is_numbered) and not names.is_id(sheet.names[0]):
        return None
    return plain.index("indexlevel0") if "indexlevel0" in plain else 0


def _typed(sheet: Sheet, column: int, keep_text: bool) -> pd.Series:
    """Return a column as numbers if all its cells are numbers, and otherwise as text."""
    if not sheet.is_text:
        return sheet.whole(column).infer_objects()
    which, values = sheet.distinct(column)
    texts = [str(value).strip() for value in values.tolist()]
    blank = np.array([not text if keep_text else is_blank(text) for text in texts], bool)
    scores = numbers(values)
    is_code = any(text[:1] == "0" and text[1:2].isdigit() for text in texts)  # a zip code
    if not (keep_text or is_code):
        others = list(compress(texts, np.isnan(scores) & ~blank))
        if not others:
            return pd.Series(scores[which])
        if np.isfinite(scores).sum() > 4 * len(others) or all(map(_GROUPED.fullmatch, others)):
            warn(
                f"{sheet.source}: the column {quote(sheet.names[column])} is read as categories,"
                f" not as numbers, because it holds {listed(others, 3)}."
            )
    return pd.Series(np.where(blank, np.nan, np.array(texts, object))[which], dtype=object)
