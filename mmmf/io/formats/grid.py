"""Finding the header in a grid of cells, as text files and workbooks have them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import pandas as pd

from mmmf.data.cells import counted, is_blank, is_number, number, word
from mmmf.errors import InputError
from mmmf.io.formats.sheet import Sheet, TextColumns
from mmmf.io.guesses import Guess
from mmmf.io.infer import names
from mmmf.io.keywords import Options

Row = list[str]
_SAMPLE = 60
# What SurveyMonkey writes in its second header row under a question that has no parts.
_NO_PART = ("Response", "Open-Ended Response")


@dataclass(frozen=True)
class _Verdict:
    """Whether a row is a header, and why."""

    is_header: bool
    evidence: str
    is_weak: bool = False


def from_grid(
    source: str,
    columns: Sequence[pd.Series],
    options: Options,
    row_name: Callable[[int], str],
    guesses: list[Guess],
    above: Sequence[Row] = (),
) -> Sheet:
    """Find the header in these columns, and return the table under it as a `Sheet`.

    Blank cells are "". `above` holds any title rows that were already removed from the columns.
    """
    if isinstance(columns, TextColumns):
        heads = [array.slice(0, _SAMPLE).to_pylist() for array in columns.arrays]
    else:
        heads = [column.iloc[:_SAMPLE].tolist() for column in columns]
    raw = list(zip(*heads, strict=True))
    rows = [[str(cell).strip() for cell in row] for row in raw]
    if not any(map(any, rows)):
        raise InputError(f"{source} is empty, or its table starts below row {_SAMPLE}.")
    notes = [guess.what for guess in guesses]
    top, verdict = _find_top(rows, options)
    has_header = verdict.is_header
    if options.header is None:
        what = f"{row_name(top)} is {'a header' if has_header else 'data, not a header'}"
        remedy = f"If it is {'data' if has_header else 'one'}, pass `header={not has_header}`."
        guesses = [*guesses, Guess(what, verdict.evidence, rows[top][:5], remedy, verdict.is_weak)]
    start = top + has_header
    subheadings = _count_subheadings(rows[top], rows[start:]) if has_header else 0
    header = list(raw[top] if has_header else map(str, range(1, len(columns) + 1)))
    if has_header and start < len(rows) and _is_row_of_parts(rows[top], *rows[start:]):
        header, subheadings = _with_parts(rows[top], rows[start]), 1
    if has_header and _has_pivot_header(rows):
        header[0], subheadings = rows[start][0], 1
    for row in range(start, start + subheadings):
        what, cells = f"{row_name(row)} is part of the header", list(filter(None, rows[row]))
        remedy = "If it holds answers, give it an id and put it further down."
        guesses = [*guesses, Guess(what, "other programs write such rows", cells[:5], remedy)]
    if titles := sum(map(any, [*above, *rows[:top]])):
        notes.append(f"skipped {counted(titles, 'row')} above the table")
    if subheadings:
        notes.append(f"skipped {counted(subheadings, 'more header row')}")
    first = start + subheadings
    if isinstance(columns, TextColumns):
        columns = TextColumns([array.slice(first) for array in columns.arrays])
    else:
        columns = [column.iloc[first:] for column in columns]
    return Sheet(
        source=source,
        names=header,
        columns=columns,
        has_header=has_header,
        is_text=True,
        row_name=lambda row: row_name(row + first),
        notes=notes,
        guesses=guesses,
        top=[list(row) for row in (*above, *raw[:start])],
        subheadings=[list(row) for row in raw[start:first]],
    )


def _find_top(rows: list[Row], options: Options) -> tuple[int, _Verdict]:
    """Return the table's first row, and whether it is a header.

    Title rows above the table are recognised by having fewer cells than the header.
    """
    sizes = [sum(map(bool, row)) for row in rows]
    corner = min(next(c for c, cell in enumerate(row) if cell) for row in rows if any(row))
    first = next(r for r, size in enumerate(sizes) if size >= min(2, max(sizes)))
    fullest = next(
        r for r in range(first, len(rows)) if sizes[r] + (not rows[r][corner]) >= max(sizes)
    )
    if options.header is False:
        return first, _Verdict(False, "")
    if _has_pivot_header(rows):
        return 1, _Verdict(True, "pandas heads a pivot table like that")
    # Two cells over a pivot table are more often its title than questions.
    is_title = sizes[fullest - 1] < 3 and not _names_ids(rows[fullest - 1][0])
    if fullest > first and not is_title and _is_row_of_parts(*rows[fullest - 1 :]):
        return fullest - 1, _Verdict(True, "the row under it names the parts of its questions")
    given = {word(name) for name in options.named.values() if not is_number(name)}
    for top, row in enumerate(rows[: fullest + 2]):
        is_known = names.count_roles(row) >= 2 or (given and given <= set(map(word, row)))
        # Under the fullest row may come the header, or else data or a row of subheadings.
        is_under = top > fullest and (
            any(map(is_number, row)) or _repeats_header(rows[fullest], row)
        )
        if is_known and not is_under:
            return top, _Verdict(True, "it has familiar names")
    for top in (fullest, first):
        if (verdict := _judge_header(rows[top], rows[top + 1 :], options)).is_header:
            return top, verdict
    if options.header:
        return (first if 2 * sizes[first] > max(sizes) else fullest), _Verdict(True, "")
    return first, verdict


def _judge_header(row: Row, body: list[Row], options: Options) -> _Verdict:
    """Judge whether a row without familiar names is a header, by the rows below it."""
    columns = [[cells[c] for cells in body if not is_blank(cells[c])] for c in range(len(row))]
    used = [(cell, below) for cell, below in zip(row, columns, strict=True) if cell or below]
    scales = [options.scale, *options.item_scales.values()]
    levels = [name for scale in scales if scale and scale.in_words for name in scale.names]
    answers = {word(cell) for cell in [*levels, *options.non_answers] if not is_number(cell)}
    alike = _Verdict(False, "it is like the rows below it")
    if any(word(cell) in answers for cell, _ in used):
        return _Verdict(False, "it holds an answer")
    corner, ids = used[0]
    if _names_ids(corner):
        return alike if corner in ids else _Verdict(True, "its first cell names a column of ids")
    labels = [cell for cell, _ in used[1:]]
    if is_number(corner) or any(map(is_number, labels)):
        return _judge_numeric_header(used) or alike
    if any(not is_blank(cell) and _are_numbers(below) for cell, below in used):
        return _Verdict(True, "it has words over columns of numbers")
    is_plain = all(not is_blank(cell) for cell in labels) and len(used) > 2
    if is_plain and not any(word(cell) in map(word, below) for cell, below in used):
        is_doubtful = not levels and not any(len(set(below)) * 2 < len(below) for _, below in used)
        return _Verdict(True, "none of its words comes again below it", is_doubtful)
    return alike


def _judge_numeric_header(used: list[tuple[str, Row]]) -> _Verdict | None:
    """Judge whether a row of numbers is a pivot table's header. Return None if it is unclear.

    `used` has, for each column that is not empty, the row's cell and the cells below it.
    """
    corner, ids = used[0]
    items = used if is_number(corner) else used[1:]
    labels = [cell for cell, _ in items]
    if not all(labels) or len(set(labels)) < len(labels):
        return None
    if is_number(corner) and not all(map(is_number, labels)):
        return None
    if not corner:
        return _Verdict(True, "its first cell is blank, as in a pivot table")
    values = list(map(number, labels))
    is_counting = values[:1] in ([0], [1]) and all(b - a == 1 for a, b in pairwise(values))
    if is_counting and any(below and not _are_numbers(below) for _, below in items):
        return _Verdict(True, "it has a count over columns of words")
    elsewhere = {_value(cell) for _, below in items for cell in below}
    are_new = sum(_value(cell) not in elsewhere for cell in labels) > len(labels) / 2
    # A long table's ids and times are new as well, but differ from row to row.
    are_answers = len(elsewhere) <= max(11, sum(len(below) for _, below in items) / 4)
    if len(labels) > 4 and are_new and (are_answers or not is_number(corner)):
        return _Verdict(True, "most of its numbers are found nowhere below it", not are_answers)
    if is_counting and not is_number(corner) and _are_numbers(ids) and len(labels) > 2:
        return _Verdict(True, "it has a word over a column of numbers")
    if is_counting and len(labels) > 3:
        could_be_data = set(values) <= elsewhere and len(labels) <= 7
        return _Verdict(True, "it numbers the columns", is_weak=could_be_data or len(labels) == 4)
    if len(labels) > 4 and are_answers and all(a < b for a, b in pairwise(values)):
        return _Verdict(True, "its numbers rise from left to right", is_weak=True)
    is_narrow = len(elsewhere) <= 11 and len(ids) >= 10
    if is_counting and len(labels) == 3 and (is_narrow or values[0] == 0 or not is_number(corner)):
        return _Verdict(False, "it is too short to be sure that it numbers the columns", True)
    if len(labels) > 2 and are_new and is_narrow:
        return _Verdict(True, "most of its numbers are found nowhere below it", is_weak=True)
    return None


def _has_pivot_header(rows: list[Row]) -> bool:
    """Return whether the table starts with the three header rows of a pandas pivot.

    They look like `,rating,rating`, then `item,tea,jam`, then `user,,`.
    """
    if len(rows) < 4:
        return False
    (corner, *values), (axis, *items), (index, *blanks) = rows[:3]
    is_framed = bool(axis and index) and not corner and not any(blanks)
    return is_framed and len(items) > 1 and all(items) and len(set(values) - {""}) == 1


def _count_subheadings(header: Row, body: list[Row]) -> int:
    """Count the extra header rows, such as question texts, that survey tools add."""
    count = 0
    for depth, row in enumerate(body[:2], 1):
        if any(map(is_number, row)) and not _repeats_header(header, row):
            break
        below = zip(*body[2:], strict=True)
        over_numbers = sum(
            not is_blank(cell) and _are_numbers([c for c in column if not is_blank(c)])
            for cell, column in zip(row, below, strict=False)
        )
        is_tagged = any(cell.startswith('{"ImportId"') for cell in row)
        if is_tagged or _repeats_header(header, row) or over_numbers >= 3:
            count = depth
    return count


def _is_row_of_parts(header: Row, row: Row, *body: Row) -> bool:
    """Return whether `row` is a second header row, which names the parts of each question.

    SurveyMonkey writes a question once, over several columns, and its parts under it.
    """
    recurs = [any(cell == below[c] for below in body) for c, cell in enumerate(row)]
    if any(c in _NO_PART and not again for c, again in zip(row, recurs, strict=True)):
        return sum(map(bool, header)) > 1 and not is_number(header[0])
    if row[0] or not header[0]:
        return False
    # A box that was ticked holds its own heading, and parts may be numbered.
    unnamed = sum(bool(cell) and not name for name, cell in zip(header, row, strict=True))
    is_new = not any(
        cell and (again or is_number(cell)) for cell, again in zip(row, recurs, strict=True)
    )
    return unnamed > 0 and (is_new or (_names_ids(header[0]) and unnamed > 1))


def _with_parts(header: Row, parts: Row) -> Row:
    """Join each question's name to its parts' names: `Rate us - Food`, `Rate us - Price`."""
    questions: Iterable[str] = accumulate(header, lambda last, name: name or last)
    stands_alone = map(all, pairwise([*header, "end"]))
    return [
        f"{question} - {part}" if part and not alone and part not in _NO_PART else name
        for name, question, part, alone in zip(header, questions, parts, stands_alone, strict=True)
    ]


def _repeats_header(header: Row, row: Row) -> bool:
    """Whether `row` repeats two of the header's names: `Start Date` under `StartDate`."""
    same = [a for a, b in zip(header, row, strict=True) if a and names.plain(a) == names.plain(b)]
    return sum(not is_number(name) and bool(names.plain(name)) for name in same) >= 2


def _value(cell: str) -> float | str:
    """Return a cell as a number if it is one, so that `4` and `4.0` compare equal."""
    return number(cell) if is_number(cell) else cell


def _names_ids(cell: str) -> bool:
    """Return whether a cell is a usual name for a column of ids, ratings or times."""
    return bool(names.count_roles([cell])) or names.is_id(cell)


def _are_numbers(cells: list[str]) -> bool:
    """Return whether more than half of the cells are numbers."""
    return sum(map(is_number, cells)) > len(cells) / 2
