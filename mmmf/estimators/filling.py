"""Filling every gap of the users × items table, as one wide frame or as blocks of rows."""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.data import Scale
from mmmf.data.pairs import Cells
from mmmf.errors import InputError, warn_about
from mmmf.io.patching import in_type
from mmmf.io.wide_table import UNANSWERED, emptied, numbered
from mmmf.model.fitted import Model
from mmmf.model.frame_axes import ORDERED, FrameAxes
from mmmf.model.prediction import PairFunction, labelled

MAX_CELLS = 250_000_000
BLOCK_CELLS = 1 << 20


class FilledBlock(NamedTuple):
    """The levels of some consecutive users for every item."""

    users: slice
    codes: np.ndarray
    observed: np.ndarray


def check_size(n_users: int, n_items: int, tables: int = 1) -> None:
    """Raise InputError if this many tables of users × items have too many cells to fill."""
    cells = n_users * n_items * tables
    if cells > MAX_CELLS:
        raise InputError(
            f"Filling {n_users:,} users by {n_items:,} items makes {cells:,} cells, and the limit "
            f"is {MAX_CELLS:,}. Use predict for the pairs that you need, or recommend for each "
            "user's best items."
        )


def filled_blocks(model: Model, levels: PairFunction, n_jobs: int | None) -> Iterator[FilledBlock]:
    """Yield users × items in blocks of users, with a prediction by `levels` in each gap."""
    model.training("fill")
    n_users, n_items = len(model.users), len(model.items)
    check_size(n_users, n_items)
    step = max(1, BLOCK_CELLS // n_items)
    with progress.task("Filling", total=n_users) as advance:
        for start in range(0, n_users, step):
            stop = min(start + step, n_users)
            yield _block(model, slice(start, stop), levels, n_jobs)
            advance(stop - start)


def _block(model: Model, users: slice, levels: PairFunction, n_jobs: int | None) -> FilledBlock:
    rows = np.arange(users.start, users.stop, dtype=np.int32)
    columns = np.arange(len(model.items), dtype=np.int32)
    cells = Cells(np.repeat(rows, len(columns)), np.tile(columns, len(rows)))
    codes = cells.map(levels, n_jobs).reshape(len(rows), len(columns))

    rated = model.by_user
    starts = rated.starts[users.start : users.stop + 1]
    entries = slice(starts[0], starts[-1])
    given = np.repeat(np.arange(len(rows)), np.diff(starts)), rated.others[entries]
    observed = np.zeros(codes.shape, bool)
    observed[given] = True
    codes[given] = rated.codes[entries]
    if codes.dtype.kind == "f":  # means, which are ratings and not their positions
        codes[given] = model.scale.values[rated.codes[entries]]
    return FilledBlock(users, codes, observed)


def filled_table(model: Model, levels: PairFunction, n_jobs: int | None) -> pd.DataFrame:
    """Return a frame of users × items, with a prediction by `levels` in each gap.

    If the model was fitted to a wide frame, the result has that frame's order and types. Users and
    items that were added later come last.
    """
    codes = np.vstack([block.codes for block in filled_blocks(model, levels, n_jobs)])
    if (axes := model.axes) is None:
        users, items = model.users, model.items
        table = pd.DataFrame(labelled(model, codes), copy=False)
    else:
        users, items = axes.users.extend(model.users), axes.items.extend(model.items)
        rows, columns = model.users.locate(users.index), model.items.locate(items.index)
        codes, unrated = codes[rows], rows < 0
        shape = int(unrated.sum()), len(model.items)
        blank_rows = Cells(np.full(prod(shape), -1), np.tile(np.arange(shape[1]), shape[0]))
        codes[unrated] = blank_rows.map(levels, n_jobs).reshape(shape)
        warn_about(items.index[columns < 0], UNANSWERED)

        def typed(item: int, column: int) -> Any:
            if column < 0 or codes.dtype.kind == "f":
                return np.where(column < 0, np.nan, codes[:, column])
            kind = model.item_kinds[column]
            own = _typed_levels(axes, item, model.scale.scales[kind])
            return own.take(model.scale.places[kind][codes[:, column]]).reset_index(drop=True)

        table = pd.DataFrame({item: typed(item, column) for item, column in enumerate(columns)})
    return table.set_axis(users.index.rename("user")).set_axis(items.index.rename("item"), axis=1)


def _typed_levels(axes: FrameAxes, item: int, scale: Scale) -> pd.Series:
    """Return the scale's levels in the type of this item's column, if it had one in the frame."""
    name = axes.dtypes[item] if item < len(axes.dtypes) else ""
    if name in ("category", ORDERED):
        return pd.Series(pd.Categorical(scale.labels, scale.labels, name == ORDERED))
    return in_type(scale.labels.tolist(), [], name or scale.labels.dtype)


def long_blocks(model: Model, levels: PairFunction, n_jobs: int | None) -> Iterator[pd.DataFrame]:
    """Yield the filled table in blocks, with a row of user, item, rating, observed per cell."""
    for block in filled_blocks(model, levels, n_jobs):
        rows, columns = np.indices(block.codes.shape).reshape(2, -1)
        yield pd.DataFrame(
            {
                "user": model.users.index[block.users][rows],
                "item": model.items.index[columns],
                "rating": labelled(model, block.codes.ravel()),
                "observed": block.observed.ravel(),
            }
        )


def stacked_long(
    model: Model, tables: Iterable[Iterable[pd.DataFrame]], mark: str | None
) -> Iterator[pd.DataFrame]:
    """Yield the table with its gaps and then each drawn table, numbered as R's mice reads them.

    Each table comes in blocks, as from `long_blocks`. `mark` is written in the gaps.
    """

    def given(block: pd.DataFrame) -> pd.DataFrame:
        return block.assign(rating=emptied(block["rating"], ~block["observed"], mark))

    for number, blocks in enumerate(chain([map(given, long_blocks(model, _lowest, 1))], tables)):
        done = 0
        for block in blocks:
            yield numbered(block, number, done)
            done += len(block)


def _lowest(cells: Cells) -> np.ndarray:
    return np.zeros(len(cells), np.uint8)
