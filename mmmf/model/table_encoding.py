"""How the rows of a side table become features. The model keeps this, for rows that come later.

A column's cells are first parsed as numbers, vectors or sets of categories, and then encoded.
"""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import listed, quote
from mmmf.data.ids import spelling
from mmmf.data.sparse_row import SparseRow
from mmmf.errors import InputError, warn_about
from mmmf.model.arrays import require_array

_YEAR_IN_TITLE = r"\((\d{4})\)\s*$"
_LIST = re.compile(r"^\[(.*)\]$")
_MEMBER = re.compile(r""""([^"]*)"|'([^']*)'|([^,\s][^,]*)""")
_SEPARATORS = str.maketrans("[](){},;|", " " * 9)


@dataclass(frozen=True, eq=False)
class NumberEncoding:
    """Encodes a column of numbers as its rank, a mark for blanks, and an indicator for each band.

    No outlier or unit disturbs the rank, and the bands allow a non-linear effect.
    """

    names: list[str]
    knots: np.ndarray  # rising
    ranks: np.ndarray  # of the knots, from 0 to 1
    edges: np.ndarray  # between the bands

    @property
    def width(self) -> int:
        return 3 + len(self.edges)

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        numbers = as_numbers(table[self.names[0]]).to_numpy()
        blank = np.isnan(numbers)
        ranks = (np.interp(numbers, self.knots, self.ranks) - 0.5) * 12**0.5
        bands = np.searchsorted(self.edges, numbers)[:, None] == np.arange(len(self.edges) + 1)
        return np.column_stack([np.where(blank, 0, ranks), blank, bands & ~blank[:, None]])

    def check(self) -> None:
        """Raise ValueError unless the arrays, as read from a file, fit together."""
        require_array(self.knots, (max(len(self.ranks), 1),), np.float64)
        require_array(self.ranks, self.knots.shape, np.float64)
        require_array(self.edges, (len(self.edges),), np.float64)


@dataclass(frozen=True, eq=False)
class CategoryEncoding:
    """Encodes a column of categories as an indicator for each common one."""

    names: list[str]
    categories: list[str]

    @property
    def width(self) -> int:
        return len(self.categories)

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        members = as_members(table[self.names[0]])
        which = pd.Index(self.categories, object).get_indexer(members)
        indicators = np.zeros((len(table), self.width), np.float32)
        indicators[members.index[which >= 0], which[which >= 0]] = 1
        return indicators

    def check(self) -> None:
        if len(set(self.categories)) < self.width:
            raise ValueError("a category is listed twice")


@dataclass(frozen=True, eq=False)
class VectorEncoding:
    """Encodes a column of vectors, or many columns of numbers, as principal components."""

    names: list[str]
    length: int
    used: np.ndarray  # the coordinates that vary
    axes: np.ndarray  # those × components
    mean: np.ndarray  # of each component, which a blank cell gets

    @property
    def width(self) -> int:
        return len(self.mean)

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        components = np.tile(self.mean, (len(table), 1))
        present, matrix = as_vectors(table[self.names])
        if len(present):
            if matrix.shape[1] != self.length:
                raise InputError(
                    f"The vectors in the column {quote(self.names[0])} have {matrix.shape[1]:,}"
                    f" numbers, but the model was fitted on {self.length:,}."
                )
            components[present] = matrix[:, self.used] @ self.axes
        return components

    def check(self) -> None:
        require_array(self.used, (len(self.used),), np.int64, below=self.length)
        require_array(self.axes, (len(self.used), self.width))
        require_array(self.mean, (self.width,))


ColumnEncoding = NumberEncoding | CategoryEncoding | VectorEncoding


@dataclass(frozen=True, eq=False)
class TableEncoding:
    """Encodes a whole table, keeping the features that vary over the rated rows, centred."""

    columns: list[ColumnEncoding]
    kept: np.ndarray
    centre: np.ndarray

    @property
    def names(self) -> list[str]:
        return [name for column in self.columns for name in column.names]

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        """Return a row of float32 features for each row of the table."""
        if lacking := [name for name in self.names if name not in table]:
            raise InputError(
                f"The table of features lacks {listed(lacking, 5)}, which the model was fitted"
                f" with. It has {listed(table.columns, 5) or 'no columns'}."
            )
        parts = [np.zeros((len(table), 0)), *(column(table) for column in self.columns)]
        return np.hstack(parts, dtype=np.float32)[:, self.kept] - self.centre

    def warn_of_misfits(self, table: pd.DataFrame) -> None:
        """Warn of cells that are not numbers, in columns that the fit read as numbers."""
        for name in (c.names[0] for c in self.columns if isinstance(c, NumberEncoding)):
            cells = table[name].dropna()
            misfits = cells[as_numbers(cells).isna().to_numpy()]
            warn_about(
                map(quote, misfits), f"Taken as blank, as {quote(name)} is read as numbers or years"
            )

    def check(self, n_features: int) -> None:
        """Raise ValueError unless this encoding from a file gives `n_features` features."""
        for column in self.columns:
            column.check()
            if not column.names:
                raise ValueError("a column has no name")
        width = sum(column.width for column in self.columns)
        require_array(self.kept, (n_features,), np.int64, below=width)
        require_array(self.centre, (n_features,))


def as_numbers(cells: pd.Series) -> pd.Series:
    """Read numbers, dates and the years that end titles as floats. Anything else is NaN."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        numbers = _seconds(cells)
    elif pd.api.types.is_numeric_dtype(cells):
        numbers = cells.astype(float)
    else:
        text = cells.astype(object).map(str).astype(object).str.strip()
        numbers = pd.to_numeric(text.replace({"True": "1", "False": "0"}), errors="coerce")
        years = text.str.extract(_YEAR_IN_TITLE)[0].astype(float)
        dates = _seconds(text.where(text.str.match(r"\d{4}-\d\d-\d\d")))
        numbers = numbers.astype(float).fillna(years).fillna(dates)
    return numbers.where(np.isfinite(numbers))


def _seconds(dates: pd.Series) -> pd.Series:
    """Return dates as seconds since 1970, or NaN where they cannot be read."""
    moments = pd.to_datetime(dates, errors="coerce", format="ISO8601", utc=True)
    return (moments - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds()


def as_members(cells: pd.Series) -> pd.Series:
    """Return a Series with an entry for each category in each cell, indexed by the cell's row.

    A cell may hold several categories, as a list or as `a|b`.
    """
    members = cells.astype(object).reset_index(drop=True).explode().dropna().map(spelling)
    members = members.astype(object).str.replace(_LIST, _with_bars, regex=True)
    members = members.str.split("|").explode().str.strip()
    return members[members != ""]


def _with_bars(written: re.Match[str]) -> str:
    """Rewrite a list as JSON and Python write it, `["a", "b"]`, as `a|b`."""
    return "|".join("".join(parts) for parts in _MEMBER.findall(written[1]))


def as_vector(cell: Any) -> np.ndarray | None:
    """Read a list of numbers, or text such as `[0.1, 0.2]`. Return None for anything else."""
    members = cell.translate(_SEPARATORS).split() if isinstance(cell, str) else cell
    try:
        vector = np.array(members, float)
    except (TypeError, ValueError):
        return None
    return vector if vector.ndim == 1 and len(vector) else None


def as_vectors(table: pd.DataFrame) -> tuple[np.ndarray, Any]:
    """Return the positions of the rows that hold a whole vector, and those as a matrix."""
    if table.shape[1] > 1:
        matrix = np.column_stack([as_numbers(column) for _, column in table.items()])
        present = np.arange(len(table))
    else:
        cells = table.iloc[:, 0].tolist()
        if all(isinstance(cell, SparseRow) for cell in cells):
            return np.arange(len(cells)), SparseRow.stack(cells)
        vectors = {row: v for row, cell in enumerate(cells) if (v := as_vector(cell)) is not None}
        present, lengths = np.fromiter(vectors, int), np.fromiter(map(len, vectors.values()), int)
        if len(odd := np.flatnonzero(lengths != lengths[:1])):
            first, other = table.index[present[[0, odd[0]]]]
            raise InputError(
                f"The vectors in the column {quote(table.columns[0])} differ in length: that of"
                f" {quote(first)} has {lengths[0]} numbers, and that of {quote(other)} has"
                f" {lengths[odd[0]]}."
            )
        matrix = np.array(list(vectors.values()), ndmin=2)[: len(present)]
    whole = np.isfinite(matrix).all(axis=1)
    return present[whole], matrix[whole]
