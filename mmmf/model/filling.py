"""The whole users × items table, a block of users at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmmf import progress
from mmmf.errors import InputError
from mmmf.model.fitted import Model
from mmmf.model.prediction import Cells, PairFunction

MAX_CELLS = 250_000_000
BLOCK_CELLS = 1 << 20


class FilledBlock(NamedTuple):
    """The levels of some consecutive users for every item."""

    users: slice
    codes: np.ndarray
    observed: np.ndarray


def check_size(n_users: int, n_items: int, tables: int = 1) -> None:
    cells = n_users * n_items * tables
    if cells > MAX_CELLS:
        raise InputError(
            f"Filling {n_users:,} users by {n_items:,} items makes {cells:,} cells, and the limit "
            f"is {MAX_CELLS:,}. Use predict for the pairs that you need, or recommend for each "
            "user's best items."
        )


def filled_blocks(model: Model, levels: PairFunction, n_jobs: int | None) -> Iterator[FilledBlock]:
    """Every cell: its rating where there is one, and elsewhere what `levels` says."""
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
