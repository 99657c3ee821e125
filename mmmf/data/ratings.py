"""The table of ratings that every other part of mmmf works on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmmf.data.cells import counted, quote
from mmmf.data.coding import tally
from mmmf.data.csr import grouping
from mmmf.data.ids import Ids
from mmmf.data.scale import Scale
from mmmf.errors import InputError


class Column(NamedTuple):
    """The dtype of a per-rating array, and the value that fills in for a table that lacks it."""

    dtype: type
    default: float | None = None


# Selecting, joining, sorting, checking and saving ratings all go through this table.
COLUMNS = {
    "rows": Column(np.int32),
    "columns": Column(np.int32),
    "codes": Column(np.uint8),
    "times": Column(np.float64, np.nan),
    "weights": Column(np.float32, 1),
}


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Observed ratings, at most one for each pair of a user and an item.

    `read_ratings` makes them from a file, a data frame or a matrix. Rating i is
    `scale.labels[codes[i]]`, given by user `rows[i]` to item `columns[i]`.

    Attributes
    ----------
    users, items
        The distinct ids. `users.index` and `items.index` hold them as pandas indexes.
    scale
        The levels that a rating can take. `scale.labels` lists them, lowest first.
    rows, columns, codes
        Each rating's position in `users`, in `items` and on `scale`.
    times
        Each rating's time in seconds since 1970, or NaN. It is None if the data has no dates.
    weights
        How many times each rating counts, or None if each counts once.
    covariates
        The background columns of a wide table, indexed by user, or None.

    Examples
    --------
    >>> import mmmf
    >>> ratings = mmmf.datasets.sample()
    >>> ratings
    <Ratings: 36,000 by 800 users of 400 items, on 5 levels>
    >>> len(ratings.take(ratings.rows == 0).compact().users)
    1
    """

    users: Ids
    items: Ids
    scale: Scale
    rows: np.ndarray  # int32 positions in `users`
    columns: np.ndarray  # int32 positions in `items`
    codes: np.ndarray  # uint8 positions in `scale`
    times: np.ndarray | None = None  # float64 seconds since 1970; NaN where unknown
    weights: np.ndarray | None = None  # float32, above 0: how many times each rating counts
    covariates: pd.DataFrame | None = None  # a wide table's background columns, indexed by user

    def __len__(self) -> int:
        return len(self.codes)

    def __repr__(self) -> str:
        return (
            f"<Ratings: {len(self):,} by {len(self.users):,} users of {len(self.items):,} items,"
            f" on {len(self.scale)} levels>"
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and of items."""
        return len(self.users), len(self.items)

    @property
    def values(self) -> np.ndarray:
        """Each rating as a number: in the scale's units, or 1 to K for words."""
        if self.scale.is_mixed:
            return self.scale.values_by_kind[self._kinds, self.codes]
        return self.scale.values[self.codes]

    @property
    def _kinds(self) -> np.ndarray:
        """The position, in `scale.scales`, of the scale of each rating's item."""
        return self.scale.kinds_of(self.items)[self.columns]

    @property
    def level_counts(self) -> np.ndarray:
        """The number of ratings at each level, lowest level first."""
        return tally(self.codes, len(self.scale))

    def on_scale(self, scale: Scale) -> "Ratings":
        """Code these ratings on another scale.

        Parameters
        ----------
        scale
            The `scale` of other ratings. It must have every level that these ratings use.

        Returns
        -------
        Ratings
            The same ratings, whose `codes` are positions on that scale.
        """
        if scale == self.scale and not scale.is_mixed:
            return self
        used = self.level_counts > 0
        codes = np.zeros(len(used), np.uint8)
        codes[used] = scale.encode(self.scale.labels[used])
        moved = replace(self, scale=scale, codes=codes[self.codes])
        if scale.is_mixed and (strays := scale.places[moved._kinds, moved.codes] < 0).any():
            first = strays.argmax()
            raise InputError(
                f"The rating {scale.names[moved.codes[first]]} is not on the scale of"
                f" {quote(self.items.index[self.columns[first]])}, which is"
                f" {scale.scales[moved._kinds[first]]}."
            )
        return moved

    def take(self, which: Any) -> "Ratings":
        """Select some of the ratings.

        Parameters
        ----------
        which
            An array of positions, a boolean mask or a slice.

        Returns
        -------
        Ratings
            The selected ratings, with all the ids and levels of these.

        Examples
        --------
        >>> import mmmf
        >>> ratings = mmmf.datasets.sample()
        >>> ratings.take(ratings.values >= 4).shape
        (800, 400)
        """
        return map_columns(self, lambda array: array[which])

    def compact(self) -> "Ratings":
        """Drop the users and items that have no rating.

        Returns
        -------
        Ratings
            The same ratings, with only the ids that they use.

        Examples
        --------
        >>> import mmmf
        >>> ratings = mmmf.datasets.sample()
        >>> ratings.take([0]).compact().shape
        (1, 1)
        """
        users, rows = _in_use(self.users, self.rows)
        items, columns = _in_use(self.items, self.columns)
        if users is self.users and items is self.items:
            return self
        return replace(self, users=users, items=items, rows=rows, columns=columns)

    def split(self, test_size: float = 0.1, random_state: Any = 0) -> tuple["Ratings", "Ratings"]:
        """Split the ratings at random into a training part and a test part.

        Parameters
        ----------
        test_size
            The share of the ratings to hold out, or their number if it is an integer.
        random_state
            A seed or a NumPy generator.

        Returns
        -------
        train, test : Ratings
            Both parts keep all the ids and the scale.

        Examples
        --------
        >>> import mmmf
        >>> train, test = mmmf.datasets.sample().split(0.25)
        >>> len(train), len(test)
        (27000, 9000)
        """
        held_out = np.zeros(len(self), bool)
        held_out[draw(len(self), test_size, random_state)] = True
        return self.take(~held_out), self.take(held_out)

    def merge(self, newer: "Ratings") -> "Ratings":
        """Join two sets of ratings. A pair that is in both keeps its newer rating.

        Parameters
        ----------
        newer
            The ratings to add. Their users and items may be new.

        Returns
        -------
        Ratings
            These ratings, followed by `newer`.

        Examples
        --------
        >>> import mmmf
        >>> ratings = mmmf.datasets.sample()
        >>> train, test = ratings.split(test_size=0.1)
        >>> len(train.merge(test))
        36000
        """
        users, items = self.users.extend(newer.users), self.items.extend(newer.items)
        rows = users.locate(newer.users.index)[newer.rows]
        columns = newer.columns
        if newer.items is not items:
            columns = items.locate(newer.items.index)[columns]
        codes = newer.on_scale(self.scale).codes

        touched = np.zeros(len(users), bool)
        touched[rows] = True
        suspects = np.flatnonzero(touched[self.rows])
        shape = len(users), len(items)
        old_keys = pd.Index(pair_keys(self.rows[suspects], self.columns[suspects], shape))
        kept = np.ones(len(self), bool)
        kept[suspects[old_keys.isin(pair_keys(rows, columns, shape))]] = False

        added = replace(newer, rows=rows, columns=columns, codes=codes)
        arrays = joined_columns([arrays_of(self.take(kept)), arrays_of(added)])
        return Ratings(users, items, self.scale, *arrays)

    def to_frame(self) -> pd.DataFrame:
        """Return a table of `user`, `item`, `rating` and any `time` and `weight`.

        Examples
        --------
        >>> import mmmf
        >>> list(mmmf.datasets.sample().to_frame().columns)
        ['user', 'item', 'rating', 'time']
        """
        frame = pd.DataFrame(
            {
                "user": self.users.index[self.rows],
                "item": self.items.index[self.columns],
                "rating": self.scale.labels[self.codes],
            }
        )
        if self.scale.in_words:
            frame["rating"] = pd.Categorical.from_codes(self.codes, self.scale.names, ordered=True)
        if self.times is not None:
            frame["time"] = pd.to_datetime(self.times, unit="s")
        if self.weights is not None:
            frame["weight"] = self.weights
        return frame


def arrays_of(ratings: Ratings) -> list[Any]:
    """Return the arrays that `COLUMNS` names, in its order, with None for any that is absent."""
    return [getattr(ratings, name) for name in COLUMNS]


def map_columns(ratings: Ratings, function: Callable[[np.ndarray], np.ndarray]) -> Ratings:
    """Apply one rearrangement to every array that has a value for each rating."""
    arrays = zip(COLUMNS, arrays_of(ratings), strict=True)
    changed: dict[str, Any] = {name: function(each) for name, each in arrays if each is not None}
    return replace(ratings, **changed)


def joined_columns(tables: Sequence[Sequence[Any]]) -> list[Any]:
    """Concatenate several tables of ratings, each given as the list that `arrays_of` returns.

    Where only some of the tables have a column, the others get that column's default.
    """

    def joined(at: int, column: Column) -> np.ndarray | None:
        if all(table[at] is None for table in tables):
            return None
        defaults = (np.broadcast_to(column.dtype(column.default or 0), len(t[0])) for t in tables)
        parts = zip(tables, defaults, strict=True)
        return np.concatenate([default if t[at] is None else t[at] for t, default in parts])

    return [joined(at, column) for at, column in enumerate(COLUMNS.values())]


def sorted_by_user(ratings: Ratings) -> Ratings:
    """Sort the ratings by user, stably. Nothing is copied if they are already sorted."""
    return map_columns(ratings, grouping(ratings.rows, len(ratings.users))[1])


def draw(total: int, test_size: float, random_state: Any) -> np.ndarray:
    """Return the positions of a random test set among `total` ratings.

    `test_size` is a share between 0 and 1, or a count. Raise InputError if it leaves either part
    empty.
    """
    is_count = isinstance(test_size, Integral) or (test_size > 1 and test_size % 1 == 0)
    count = int(test_size) if is_count else 0
    if 0 < test_size < 1:
        count = min(max(round(test_size * total), 1), total - 1)
    if not 0 < count < total:
        raise InputError(
            f"A test size of {test_size} cannot split {counted(total, 'rating')}: give a share"
            " between 0 and 1, or a count that leaves some on both sides."
        )
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    return np.random.default_rng(random_state).choice(total, count, replace=False, shuffle=False)


def is_dated(times: np.ndarray | None) -> bool:
    """Return whether there are at least two different times, so that ratings can be ordered."""
    return times is not None and bool(np.fmin.reduce(times) < np.fmax.reduce(times))


def pair_keys(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return one integer for each pair, as int32 if the shape allows, since that sorts faster."""
    keys: np.ndarray = rows.astype(np.int32 if shape[0] * shape[1] < 2**31 else np.int64)
    keys *= shape[1]
    keys += columns
    return keys


def _in_use(ids: Ids, positions: np.ndarray) -> tuple[Ids, np.ndarray]:
    """Drop the ids that `positions` never names. Return the rest, and the renumbered positions."""
    used = np.zeros(len(ids), bool)
    used[positions] = True
    if used.all():
        return ids, positions
    return ids.take(used), (np.cumsum(used, dtype=np.int32) - 1)[positions]
