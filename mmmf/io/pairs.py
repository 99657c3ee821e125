"""Read tables of (user, item) pairs: pairs to predict, pairs to forget, and events."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mmmf.data.cells import counted, quote
from mmmf.data.ids import as_array
from mmmf.data.pairs import Pairs
from mmmf.data.ratings import Ratings
from mmmf.errors import InputError
from mmmf.io.formats import open_sheet
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import reporting_guesses
from mmmf.io.infer.doubts import guess_columns
from mmmf.io.infer.interpretation import Interpretation
from mmmf.io.infer.layout import long_columns
from mmmf.io.infer.long import read_ids
from mmmf.io.infer.times import read_times
from mmmf.io.keywords import Options


def read_pairs(source: Any, **keywords: Any) -> Pairs:
    """Return the pair in each row of a table, in order and with repeats. Ratings are ignored."""
    if isinstance(source, Pairs):
        return source
    if isinstance(source, Ratings):
        users, items = source.users.index.to_numpy(), source.items.index.to_numpy()
        return Pairs(users[source.rows], items[source.columns], source.times)
    if isinstance(source, np.ndarray) and source.shape[1:] == (2,) and source.dtype.kind == "i":
        return Pairs(source[:, 0], source[:, 1])
    if isinstance(source, list | tuple) and all(_is_pair(row) for row in source):
        return Pairs(as_array([row[0] for row in source]), as_array([row[1] for row in source]))
    if isinstance(source, tuple) and len(source) == 2 and np.isscalar(source[0]):
        raise InputError(f"Pairs come in a list: write [{quote(source)[1:-1]}].")
    return open_pairs(source, **keywords)[0]


def read_events(source: Any) -> Pairs:
    """Read a table with a row for each event: a user, an item and, optionally, a time."""
    if isinstance(source, list) and source and all(map(pd.api.types.is_list_like, source)):
        # as a frame, blank ids are refused and a third column may hold times
        source = pd.DataFrame(source)
    return read_pairs(source)


def open_pairs(source: Any, **keywords: Any) -> tuple[Pairs, Interpretation]:
    """Read the pairs in a table, and return them with an account of how it was read."""
    options = replace(Options(**keywords), rating=None, weight=None)
    sheet = open_sheet(source, options)
    with reporting_guesses(sheet.source, sheet.guesses):
        roles = long_columns(sheet, options, needed=("user", "item"))
        roles.pop("rating", None)
        if sheet.is_text and len(sheet):
            sheet.guesses += guess_columns(sheet, options, roles)
        users, items, present = read_id_pairs(sheet, roles)
        times = None
        if "time" in roles:
            times = read_times(sheet, roles["time"], options.time_format)[present]
    contents = counted(len(users), "pair")
    return Pairs(users, items, times), Interpretation.of(
        sheet, "long", sheet.named(roles), contents
    )


def read_id_pairs(sheet: Sheet, roles: dict[str, int]) -> tuple[np.ndarray, np.ndarray, Any]:
    """Return the user and the item of each row that is not empty, and an index of those rows."""
    both = roles["user"], roles["item"]
    if all(sheet.columns[column].dtype in (np.int32, np.int64) for column in both):
        users, items = (sheet.whole(column) for column in both)
        if all(whole.dtype in (np.int32, np.int64) for whole in (users, items)):
            return users.to_numpy(), items.to_numpy(), slice(None)
    users, rows = read_ids(sheet, both[0], needed=False)
    items, columns = read_ids(sheet, both[1], needed=rows >= 0)
    present = columns >= 0
    if (present & (rows < 0)).any():
        read_ids(sheet, both[0], needed=present)  # refuses, naming the row
    return users.index.to_numpy()[rows[present]], items.index.to_numpy()[columns[present]], present


def _is_pair(row: Any) -> bool:
    return isinstance(row, tuple | list) and len(row) == 2
