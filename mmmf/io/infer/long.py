"""Read long tables, which have a row for each rating."""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from mmmf.data.cells import counted, quote
from mmmf.data.coding import BLOCK, recode, squeeze
from mmmf.data.csr import Sparsity, grouping
from mmmf.data.ids import Ids, tidy
from mmmf.data.ratings import Ratings, pair_keys
from mmmf.errors import InputError, warn
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer import names
from mmmf.io.infer.levels import BLANK, MISSING
from mmmf.io.infer.rating_column import MAX_QUESTIONS, WEIGHTLESS, read_codes
from mmmf.io.infer.times import read_times
from mmmf.io.infer.weights import read_weights
from mmmf.io.keywords import Options

_ROUNDED = re.compile(r"^\d[.,]\d+E\+1[1-9]$", re.MULTILINE)
_FULL_WIDTH = re.compile(r"^(?=.*[\uff01-\uff5e]).*", re.MULTILINE)
# Sorting this many pairs takes as long as loading the kernels that need no sort.
_MOST_SORTED = 1 << 22
X_AND_Y = "X and y"  # the source, where scikit-learn passes pairs and ratings apart
_PEOPLE = 20  # the fewest users who can show that two items have different scales


def read_long(sheet: Sheet, roles: dict[str, int], options: Options) -> Ratings:
    """Read the ratings in these columns, one column at a time to keep peak memory low."""
    weights = read_weights(sheet, options)
    users, rows = read_ids(sheet, roles["user"], needed=False)
    items, columns = read_ids(sheet, roles["item"], needed=False)
    # Where most people answer most of a few items, those may be questions on different scales.
    is_dense = len(users) >= _PEOPLE and len(sheet) >= len(users) * len(items) / 2
    is_named = names.is_question(sheet.names[roles["item"]])
    are_questions = is_named or (is_dense and weights is None)
    may_differ = options.item_scales or (are_questions and len(items) <= MAX_QUESTIONS)
    by_item = (items, columns) if may_differ else None
    scale, codes = read_codes(sheet, roles["rating"], options, weights, by_item)
    if scale.is_mixed and not (is_named or options.levels is not None):
        what = f"the items are questions on different scales ({scale})"
        evidence = "most users answered most of them, and their ranges differ"
        remedy = "`levels=` declares one scale for them all."
        sheet.guesses.append(Guess(what, evidence, [], remedy, is_weak=True))
    rated = None if codes.min(initial=0) >= 0 else codes >= 0
    for role, positions in ("user", rows), ("item", columns):
        _require_ids(sheet, roles[role], positions, True if rated is None else rated)
    if rated is not None:
        is_empty = (rows < 0) & (columns < 0) & (codes == BLANK)
        note_skipped(sheet, "empty row", is_empty.sum())
        note_skipped(sheet, "blank rating", (codes == BLANK).sum() - is_empty.sum())
        note_skipped(sheet, "missing value", (codes == MISSING).sum())
        note_skipped(sheet, "zero-weight row", (codes == WEIGHTLESS).sum())
        del is_empty
        rows, columns, codes, weights = _squeezed(rated, rows, columns, codes, weights)
    codes = codes.astype(np.uint8)
    suspects = repeated(rows, columns, (len(users), len(items)))

    times = None
    if "time" in roles:
        times = read_times(sheet, roles["time"], options.time_format)
        times = times if rated is None else squeeze(times, rated)
        times = None if np.isnan(times).all() else times
    arrays: list[Any] = [rows, columns, codes, times, weights]
    if len(suspects):
        kept = _latest(suspects, rows, columns, times)
        warn_of_repeats(sheet, kept, timed=times is not None)
        arrays = _squeezed(kept, *arrays)
    ratings = Ratings(users, items, scale, *arrays)
    ratings = ratings if rated is None else ratings.compact()
    return ratings.on_scale(scale)  # which refuses a level that an item's own scale lacks


def _squeezed(kept: np.ndarray, *arrays: np.ndarray | None) -> list[Any]:
    """Return each array's elements under the mask `kept`. The arrays are overwritten."""
    return [None if array is None else squeeze(array, kept) for array in arrays]


def read_ids(sheet: Sheet, column: int, needed: Any = True) -> tuple[Ids, np.ndarray]:
    """Return a column's ids, and each row's position in them (-1 if blank).

    Raise InputError if a row under the mask `needed` has a blank id.
    """
    positions, cells = sheet.distinct(column)
    ids, places = tidy(cells, sheet.is_text)
    positions = recode(positions, places, np.int32)
    if cells.dtype.kind in "OU":
        _warn_of_damaged_ids(sheet, column, cells)
    _require_ids(sheet, column, positions, needed)
    return ids, positions


def _require_ids(sheet: Sheet, column: int, positions: np.ndarray, needed: Any) -> None:
    """Raise InputError, naming the row, if an id is blank in a row under the mask `needed`."""
    if positions.min(initial=0) < 0:
        lacking = (positions < 0) & needed
        if lacking.any():
            raise InputError(
                f"{sheet.where(int(lacking.argmax()), column)}: the id is blank."
                " Fill it in, or remove the row."
            )


def _warn_of_damaged_ids(sheet: Sheet, column: int, cells: pd.Index) -> None:
    """Warn of ids that a spreadsheet has rounded, or that differ only in full-width characters."""
    text, remarks = "\n".join(map(str, cells.to_numpy())), []
    if sheet.is_text and (rounded := _ROUNDED.search(text)):
        remarks.append(
            f"ids such as {rounded[0]} look rounded by a spreadsheet, which makes different ids the"
            " same. Export them as text."
        )
    if not text.isascii() and (wide := _FULL_WIDTH.findall(text)):
        ids = set(text.split("\n"))
        if twin := next((one for one in wide if normalize("NFKC", one) in ids), None):
            remarks.append(
                f"{twin!r} and {normalize('NFKC', twin)!r} count as two ids, although they differ"
                " only in full-width characters. If they are one, write them alike."
            )
    for remark in remarks:
        place = f"{sheet.source}, column {quote(sheet.names[column])}"
        warn(f"{place}: {remark}")


def latest(
    rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None, shape: tuple[int, int]
) -> np.ndarray | None:
    """Return a mask that keeps the latest rating of each pair, or None if no pair repeats."""
    suspects = repeated(rows, columns, shape)
    return _latest(suspects, rows, columns, times) if len(suspects) else None


def repeated(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the positions of all the ratings whose pair occurs more than once."""
    twice = pd.Index(_keys_of_repeats(rows, columns, shape)).unique()
    found = [np.empty(0, np.intp)]
    for start in range(0, len(rows) if len(twice) else 0, BLOCK):
        block = slice(start, start + BLOCK)
        is_twice = twice.get_indexer(pair_keys(rows[block], columns[block], shape)) >= 0
        found.append(start + np.flatnonzero(is_twice))
    return np.concatenate(found)


def _keys_of_repeats(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the key (see `pair_keys`) of each rating that repeats an earlier pair."""
    if len(rows) > _MOST_SORTED:
        starts, grouped = grouping(rows, shape[0])
        return pair_keys(*Sparsity(starts, grouped(columns)).repeats(shape[1]), shape)
    keys = pair_keys(rows, columns, shape)
    if not (keys[1:] > keys[:-1]).all():
        keys.sort()
    return keys[1:][keys[1:] == keys[:-1]]


def _latest(
    suspects: np.ndarray, rows: np.ndarray, columns: np.ndarray, times: np.ndarray | None
) -> np.ndarray:
    """Return a mask that drops all but the latest rating of each pair among `suspects`.

    An unknown time counts as the earliest, and between equal times the later row wins.
    """
    when = [] if times is None else [np.nan_to_num(times[suspects], nan=-np.inf)]
    order = suspects[np.lexsort([*when, columns[suspects], rows[suspects]])]
    is_followed = (np.diff(rows[order]) == 0) & (np.diff(columns[order]) == 0)
    kept = np.ones(len(rows), bool)
    kept[order[:-1][is_followed]] = False
    return kept


def warn_of_repeats(sheet: Sheet, kept: np.ndarray, timed: bool) -> None:
    """Warn that the ratings not `kept` were repeats, or refuse the table if most were."""
    count = np.count_nonzero(kept)
    # Dated ratings may well be revised many times, and scikit-learn may resample X and y.
    are_most_repeats = len(kept) >= _PEOPLE and len(kept) > 2 * count
    if are_most_repeats and not timed and sheet.source != X_AND_Y:
        raise InputError(
            f"{sheet.source}: only {count:,} of the {len(kept):,} ratings would be kept, since the"
            " others repeat a user and an item. If each row is one person's answers, name the"
            " questions with `items=`, and no column of users. If people did rate items again, name"
            " the column of dates with `time=`, or keep one row for each pair."
        )
    dropped = counted(len(kept) - count, "repeated rating")
    sheet.notes.append(f"dropped {dropped}")
    warn(
        f"{sheet.source}: dropped {dropped}. Where a user rated an item more than once,"
        f" the {'latest' if timed else 'last one'} counts."
    )


def note_skipped(sheet: Sheet, what: str, count: int | np.integer) -> None:
    """Record on the sheet that `count` rows of this kind were skipped, if there were any."""
    if count:
        sheet.notes.append(f"skipped {counted(count, what)}")
