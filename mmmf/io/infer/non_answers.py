"""Count the cells that hold no answer, and flag the values that may mean no answer."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mmmf.data.cells import is_blank, quote, word
from mmmf.io.formats.sheet import Sheet
from mmmf.io.guesses import Guess
from mmmf.io.infer import order
from mmmf.io.infer.answers import Answers
from mmmf.io.infer.kinds import CODE
from mmmf.io.infer.levels import BLANK, MISSING

_BLANK = "blank"
_MOST_SHOWN = 12


def note_non_answers(sheet: Sheet, columns: list[Answers]) -> None:
    """Note on the sheet how many cells hold no answer, by spelling: 64 `N/A`, 20 blank.

    If a spelling was taken for a gap although no option lists it, that is recorded as a guess.
    """
    if not columns:
        return
    options = columns[0].options
    told = {word(cell) for cell in options.non_answers}
    found: dict[int, Counter] = {BLANK: Counter(), MISSING: Counter()}
    guessed: Counter = Counter()  # spellings taken for gaps by convention alone
    for answers in columns:
        found[BLANK][_BLANK] += len(answers.which) - int(answers.counts.sum())
        for position in np.flatnonzero(answers.absences):
            cell, count = answers.cells[position], int(answers.counts[position])
            found[answers.absences[position]][answers.spelled(cell) if word(cell) else _BLANK] += (
                count
            )
            if word(cell) and is_blank(cell) and word(cell) not in told:
                guessed[str(cell).strip()] += count
    found[BLANK][_BLANK] -= _count_empty_rows(columns) * len(columns)
    for code, what in (BLANK, "gaps"), (MISSING, "no answer, and not to be filled"):
        if counts := +found[code]:
            sheet.notes.append(f"{what}: {format_counts(counts)}")
    if guessed:
        # One spelling is a program's way to write a gap. A second may well mean something else.
        is_alone = len(guessed) + (found[BLANK][_BLANK] > 0) == 1
        is_level = "none" in map(word, guessed)  # as in None, Mild, Severe, or None, 1, 2, 3
        quoted = Counter({quote(text): count for text, count in guessed.items()})
        commonest = guessed.most_common(1)[0][0]
        sheet.guesses.append(
            Guess(
                f"cells like these are gaps to fill: {format_counts(quoted)}",
                "programs write a gap that way",
                [],
                f'If they mean that a question did not apply, `missing="{commonest}"` leaves them'
                " as they are. If they are a level, list it in `levels=`."
                f' `impute="{commonest}"` confirms the guess.',
                is_weak=options.whole and (is_level or not is_alone),
            )
        )


def format_counts(counts: Counter) -> str:
    """Format counts of spellings for a message, the largest first: `64 'N/A', 20 blank`."""
    parts = [
        f"{count:,} {'coded ' * text.lstrip('-')[:1].isdigit()}{text}"
        for text, count in counts.most_common(_MOST_SHOWN)
    ]
    rest = counts.total() - sum(count for _, count in counts.most_common(_MOST_SHOWN))
    return ", ".join(parts) + (f" and {rest:,} others" if rest else "")


def _count_empty_rows(columns: list[Answers]) -> int:
    """Return how many rows of a text file are blank in every column, and so are not people."""
    sheet = columns[0].sheet
    rows = np.arange(len(sheet) if sheet.is_text else 0)
    for answers in columns:
        if len(rows):
            rows = rows[np.append(answers.absences == BLANK, True)[answers.which[rows]]]
    for column in range(len(sheet.names)):
        if len(rows):
            rows = rows[[not word(cell) for cell in sheet.whole(column).iloc[rows].tolist()]]
    return len(rows)


def doubt_codes(quantities: list[Answers]) -> Iterator[Guess]:
    """Yield a weak guess for each quantity with a value such as -9 or 999 far from the rest."""
    for answers in quantities:
        counts = pd.Series(answers.scored[1]).groupby(answers.scored[0]).sum()
        values = counts.index.to_numpy()
        are_codes = np.array([bool(CODE.fullmatch(f"{value:.15g}")) for value in values])
        rest = values[~are_codes]
        if len(rest) < 3:
            continue
        is_high = values > rest[-1] + np.ptp(rest) / 2
        is_low = (values < min(0, rest[0] - 1)) & (rest[0] >= 0) & ((values < 0).sum() <= 3)
        for value in values[are_codes & (is_high | is_low) & (counts.to_numpy() > 1)][-1:]:
            yield Guess(
                f"{value:.15g} is a value of {quote(answers.name)}",
                f"nothing says otherwise, although the others run from {rest[0]:g} to {rest[-1]:g}",
                [],
                f"If it means no answer, `impute={value:.15g}` has it filled and"
                f" `missing={value:.15g}` leaves it.",
                is_weak=True,
            )


def doubt_disjoint_questions(columns: list[Answers]) -> Iterator[Guess]:
    """Yield a guess that names the pairs of questions that nobody answered both of."""
    columns = [answers for answers in columns if answers.size]
    if not 1 < len(columns) <= order.MAX_COLUMNS or len(columns[0].which) < order.FEWEST:
        return
    most = len(columns[0].which) - min(answers.size for answers in columns)
    columns = [
        answers for answers in columns if answers.size <= most
    ]  # any other meets every column
    given, gaps = (
        np.array(
            [
                np.packbits(np.append(answers.absences, BLANK)[answers.which] == code)
                for answers in columns
            ]
        )
        for code in (0, BLANK)
    )
    pairs = []
    for first, answers in enumerate(columns):
        apart = first + 1 + np.flatnonzero(~(given[first] & given[first + 1 :]).any(axis=1))
        # Where the routing keeps two questions apart, neither is filled beside the other.
        is_filled = ((given[first] & gaps[apart]) | (gaps[first] & given[apart])).any(axis=1)
        pairs += [f"{quote(answers.name)} and {quote(columns[n].name)}" for n in apart[is_filled]]
    if pairs:
        more = f"; and {len(pairs) - 10:,} more pairs" * (len(pairs) > 10)
        yield Guess(
            f"these questions relate only through the others: {'; '.join(pairs[:10])}{more}",
            "they were never answered together",
            [],
            "The data cannot tell how they relate, so do not estimate that from the filled table.",
            is_weak=columns[0].options.whole,
        )
