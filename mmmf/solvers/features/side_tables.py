"""Learn how to encode a side table of numbers, categories, lists, titles, vectors and blanks."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mmmf.data.sparse_row import SparseRow
from mmmf.model.table_encoding import (
    CategoryEncoding,
    ColumnEncoding,
    NumberEncoding,
    TableEncoding,
    VectorEncoding,
    as_members,
    as_numbers,
    as_vector,
    as_vectors,
)

# A feature is kept only if at least this many rated rows have it.
_FEWEST_ROWS = 3
# A column keeps at most this many of its commonest categories, or of its principal components.
_MOST_FEATURES = 64
_BANDS = 8
_MOST_CODES = 24
_KNOTS = 256
# More columns of fractions than this are taken to be one embedding.
_MOST_SEPARATE = 16
_POWER_STEPS = 3
_MOST_DECOMPOSED = 50_000


def fit_encoding(table: pd.DataFrame, rated: np.ndarray) -> TableEncoding:
    """Learn an encoding of the table's usable columns, from its rows at the positions `rated`."""
    table = table.iloc[rated]
    columns, parts = [], [np.zeros((len(table), 0))]
    for column in _candidates(table) if len(table) else ():
        if column is not None and np.ptp(part := column(table), axis=0).any():
            columns.append(column)
            parts.append(part)
    features = np.hstack(parts, dtype=np.float32)
    kept = np.flatnonzero((features != features[:1]).any(axis=0)).astype(np.int64)
    centre = features[:, kept].sum(axis=0, dtype=float) / max(len(table), 1)
    return TableEncoding(columns, kept, centre.astype(np.float32))


def _candidates(table: pd.DataFrame) -> Iterator[ColumnEncoding | None]:
    """Yield an encoding for each column, chosen by what it holds. Free text is skipped."""
    fractions = [name for name, cells in table.items() if _holds_fractions(cells)]
    if len(fractions) > _MOST_SEPARATE:
        yield _vectors(table[fractions])
        table = table.drop(columns=fractions)
    for name, cells in table.items():
        given = cells.dropna()
        if isinstance(cells.dtype, pd.CategoricalDtype):
            yield _categories(name, given)
        elif _holds_vectors(given):
            yield _vectors(table[[name]])
        elif len(numbers := as_numbers(given).dropna()) > 0.8 * _count_filled(given):
            yield _numbers(name, numbers)
        elif not _is_prose(given):
            yield _categories(name, given)


def _count_filled(cells: pd.Series) -> int:
    return sum(not isinstance(cell, str) or bool(cell.strip()) for cell in cells.tolist())


def _holds_fractions(cells: pd.Series) -> bool:
    """Return whether the column could be one coordinate of an embedding: mostly fractions."""
    if not pd.api.types.is_float_dtype(cells):
        return False
    return bool((cells.dropna() % 1 > 0).sum() > 0.8 * len(cells))


def _holds_vectors(cells: pd.Series) -> bool:
    """Return whether the cells hold numeric vectors.

    Lists of whole numbers are taken for categories, unless they are equally long and some list
    repeats a number, as counts do.
    """
    sample = cells.iloc[:: 1 + len(cells) // 100].tolist()
    if sample and isinstance(sample[0], SparseRow):
        return True
    # Without brackets, two or three numbers in a cell are more likely one number, as in 1,200.50.
    fewest = 4 if any(isinstance(cell, str) and cell[:1].isdigit() for cell in sample) else 2
    vectors = [v for cell in sample if (v := as_vector(cell)) is not None and len(v) >= fewest]
    if len(vectors) <= 0.5 * len(sample):
        return False
    are_counts = len(set(map(len, vectors))) == 1 and any(len(set(v)) < len(v) for v in vectors)
    return are_counts or any((v[np.isfinite(v)] % 1).any() for v in vectors)


def _is_prose(cells: pd.Series) -> bool:
    """Return whether the cells are free text: mostly distinct, and several words long."""
    members = as_members(cells)
    return members.nunique() > 0.5 * len(members) and members.str.count(" ").mean() > 4


def _numbers(name: str, numbers: pd.Series) -> NumberEncoding:
    """Learn to encode a numeric column by each value's rank and by its band of values."""
    values, counts = np.unique(numbers, return_counts=True)
    ranks = (counts.cumsum() - counts / 2) / len(numbers)
    if len(values) <= 2:
        edges = values[:0]
    elif len(values) <= _MOST_CODES:  # perhaps codes, such as of occupations: a band for each
        edges = values[:-1] / 2 + values[1:] / 2
    else:
        edges = np.unique(np.quantile(numbers, np.arange(1, _BANDS) / _BANDS, method="lower"))
    knots = np.unique(np.linspace(0, len(values) - 1, _KNOTS).round().astype(int))
    return NumberEncoding([name], values[knots], ranks[knots], edges)


def _categories(name: str, cells: pd.Series) -> CategoryEncoding:
    """Learn to encode a column with an indicator for each of its commonest categories."""
    counts = as_members(cells).value_counts().sort_index()
    common = counts[counts >= _FEWEST_ROWS].nlargest(_MOST_FEATURES)
    return CategoryEncoding([name], common.index.tolist())


def _vectors(table: pd.DataFrame) -> VectorEncoding | None:
    """Learn to encode vectors by their leading principal components. Return None if constant.

    The components come from subspace iteration, which keeps a sparse matrix sparse.
    """
    matrix = as_vectors(table)[1]
    matrix, length = matrix[:: 1 + matrix.shape[0] // _MOST_DECOMPOSED], matrix.shape[1]
    used = np.flatnonzero((matrix != 0).sum(axis=0) >= _FEWEST_ROWS).astype(np.int64)
    if not len(used):
        return None
    matrix = matrix[:, used]
    mean, units = matrix.mean(axis=0), np.ones((len(used), 1))
    if table.shape[1] > 1:  # separate columns may each have their own unit
        units = np.maximum(matrix.std(axis=0), 1e-30)[:, None]
    axes = np.random.default_rng(0).normal(size=(len(used), min(len(used), _MOST_FEATURES + 16)))
    for _ in range(_POWER_STEPS):
        scores = matrix @ (axes / units) - mean @ (axes / units)
        axes = np.linalg.qr((matrix.T @ scores - np.outer(mean, scores.sum(axis=0))) / units)[0]
    axes /= units
    _, sizes, rotation = np.linalg.svd(matrix @ axes - mean @ axes, full_matrices=False)
    if not (rank := min(np.count_nonzero(sizes > 1e-4 * sizes[0]), _MOST_FEATURES)):
        return None
    # The first component gets a variance of 1, as a column of numbers has.
    axes = axes @ rotation[:rank].T * (matrix.shape[0] ** 0.5 / sizes[0])
    axes, mean = axes.astype(np.float32), (mean @ axes).astype(np.float32)
    return VectorEncoding(table.columns.tolist(), length, used, axes, mean)
