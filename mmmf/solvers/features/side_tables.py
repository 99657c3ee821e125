"""Turn a side table of numbers, categories, lists, titles and blanks into numeric features."""

import numpy as np
import pandas as pd

# A category needs this many rated rows for a weight of its own, and a column keeps its commonest.
_FEWEST_ROWS = 3
_MOST_CATEGORIES = 64
_BANDS = 8
_YEAR_IN_TITLE = r"\((\d{4})\)\s*$"


def encode(table: pd.DataFrame, rated: np.ndarray) -> np.ndarray:
    """A float32 row for each of the table's, centred on the rows at the positions `rated`."""
    parts = [np.zeros((len(table), 0), np.float32)]
    for _, column in table.reset_index(drop=True).items():
        numbers = _as_numbers(column)
        parts += [_categories(column, rated)] if numbers is None else _numbers(numbers, rated)
    features = np.hstack(parts, dtype=np.float32)
    if not features.size:
        return features
    features = features[:, np.ptp(features[rated], axis=0) > 0]
    return features - features[rated].mean(axis=0)


def _as_numbers(column: pd.Series) -> pd.Series | None:
    """The column as floats, if most of it is numbers, dates, or titles that end in a year."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if pd.api.types.is_datetime64_any_dtype(column):
        return (column - column.min()).dt.total_seconds()
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    text = column.dropna().astype(str).str.strip()
    text = text[text != ""]
    for candidate in (text, text.str.extract(_YEAR_IN_TITLE)[0]):
        numbers = pd.to_numeric(candidate, errors="coerce").astype(float)
        if numbers.notna().mean() > 0.8:
            return numbers.reindex(column.index)
    return None


def _numbers(numbers: pd.Series, rated: np.ndarray) -> list[np.ndarray]:
    """The rank, which no outlier or unit disturbs; bands of it, for bends; a mark for blanks."""
    numbers = numbers.where(np.isfinite(numbers))
    ranks = numbers.rank(pct=True)
    blank = numbers.isna().to_numpy()[:, None]
    parts = [((ranks - ranks.mean()) / ranks.std()).fillna(0).to_numpy()[:, None], blank]
    if (distinct := numbers.nunique()) > 2:
        # Few distinct numbers may well be codes, such as of occupations: each is its own band.
        bands = numbers if distinct <= 3 * _BANDS else np.ceil(ranks * _BANDS)
        parts.append(_categories(bands, rated))
    return parts


def _categories(column: pd.Series, rated: np.ndarray) -> np.ndarray:
    """An indicator for each common category. A cell may hold several, in a list or as `a|b`."""
    cells = column.astype(object).explode().dropna().astype(str)
    cells = cells.str.split("|").explode().str.strip()
    counts = cells[cells.index.isin(rated) & (cells != "")].value_counts().sort_index()
    common = counts[counts >= _FEWEST_ROWS].nlargest(_MOST_CATEGORIES).index
    which = common.get_indexer(cells)
    indicators = np.zeros((len(column), len(common)), np.float32)
    indicators[cells.index[which >= 0], which[which >= 0]] = 1
    return indicators
