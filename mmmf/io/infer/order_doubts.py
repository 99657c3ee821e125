"""Run the tests of `order.py` on a table, and record their findings as guesses."""

from collections.abc import Iterator

import numpy as np

from mmmf.data.cells import listed, number
from mmmf.data.ratings import Ratings
from mmmf.io.guesses import Guess
from mmmf.io.infer import order
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.kinds import Kind, values_recur
from mmmf.io.infer.levels import are_levels


def unordered_columns(columns: list[Answers], kinds: dict[int, Kind], told: set[int]) -> list[int]:
    """Return the positions of the numeric columns that the data show to be nominal codes.

    Weak guesses are recorded for those, and for end levels that behave like codes for no answer.
    The columns in `told` have a declared scale, and are not tested.
    """
    if not 1 < len(columns) <= order.MAX_COLUMNS:
        return []
    sheet, options = columns[0].sheet, columns[0].options
    rows = order.sample_rows(len(sheet), len(columns))
    table = np.array(
        [np.append(answers.scores, np.nan)[answers.which[rows]] for answers in columns]
    ).T
    free = [
        n
        for n, answers in enumerate(columns)
        if answers.column not in told and options.bins is None
    ]
    scales = [n for n in free if kinds[columns[n].column] is Kind.ORDERED]
    # A scale with a stray 99 is in no order either, but it is refused for that value.
    strayed = {
        n for n in scales if not (columns[n].scale or are_levels(np.unique(columns[n].scored[0])))
    }
    free, scales = ([n for n in some if n not in strayed] for some in (free, scales))
    are_codes = [
        not (a.scored[0] % 1).any() and not a.is_categorical and values_recur(a) for a in columns
    ]
    nominal = set(order.unordered(table, [n for n in free if are_codes[n]]))
    # Without one of its ends, a column of three names would always seem to be in order.
    ended = [n for n in scales if n not in nominal or len(columns[n].scored[0]) > 3]
    for value, sharing in order.false_ends(table, ended):
        if len(sharing) > 1 or sharing[0] not in nominal:
            nominal -= set(sharing)
            answers = columns[sharing[0]]
            cell = answers.cells[np.argmax(answers.scores == value)]
            code = cell if answers.scale and answers.scale.in_words else f"{value:g}"
            sheet.guesses.append(
                _doubt_end_level(answers.spelled(cell), code, [columns[n].name for n in sharing])
            )
    if doubted := [columns[n] for n in sorted(nominal)]:
        name, (least, most) = doubted[0].name, np.sort(doubted[0].scored[0])[[0, -1]]
        everyone = ",".join(str(answers.name) for answers in doubted)
        sheet.guesses.append(
            Guess(
                "the numbers in these columns are codes with no order",
                "the people at each do not rise or fall on the other columns",
                [answers.name for answers in doubted],
                f'`nominal="{everyone}"` confirms it. If one code means no answer, pass it to'
                " `impute=` or `missing=`. If there is an order, declare it as in"
                f' `levels={{"{name}": "{least:g}..{most:g}"}}`.',
                is_weak=True,
            )
        )
    return [answers.column for answers in doubted]


def doubt_end_levels(ratings: Ratings) -> Iterator[Guess]:
    """Yield a weak guess for each end level that behaves like a code for no answer.

    This is for a long table, and only for one in which most users rated most items.
    """
    n_users, n_items = ratings.shape
    if (
        not 1 < n_items <= order.MAX_COLUMNS
        or 2 * len(ratings) < n_users * n_items
        or ratings.scale.in_words
    ):
        return
    rows = order.sample_rows(n_users, n_items)
    places = np.full(n_users, -1, np.int32)
    places[rows] = np.arange(len(rows))
    sample = ratings.take(places[ratings.rows] >= 0)
    table = np.full((len(rows), n_items), np.nan)
    table[places[sample.rows], sample.columns] = sample.values
    for value, sharing in order.false_ends(table, list(range(n_items))):
        yield _doubt_end_level(f"{value:g}", f"{value:g}", list(ratings.items.index[sharing]))


def _doubt_end_level(value: str, code: object, names: list) -> Guess:
    """Return the weak guess that `value` is a level. The advice spells it as `code`."""
    option = f"={code}" if np.isfinite(number(code)) else f'="{code}"'
    return Guess(
        f"{value} is a level of {listed(names, 5)}",
        "nothing says otherwise, although the people who gave it are not at that end of the related"
        " questions",
        [],
        f"If it means no answer, `impute{option}` has it filled and `missing{option}` leaves it."
        " If it is a level, `levels=` says so.",
        is_weak=True,
    )
