"""Test a column's order against the data.

People at each level of a question should rise or fall on the questions that go with it. People at
a "don't know" coded 5, at a 0 for "skipped" or in a party coded 1 to 3 do not, in any language.

The tests, `false_ends` and `unordered`, take a table of people × columns of numbers, with NaN in
its gaps. `sample_rows` chooses the people.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

MAX_COLUMNS = 1000  # more are a catalogue, and no questionnaire
_MAX_OTHERS = 100  # columns that each column is compared with
FEWEST = 30  # the fewest answers that can be tested
_SURE = 4.0  # standard errors


class FalseEnd(NamedTuple):
    """A column's lowest or highest value that behaves like a code for no answer.

    The people who gave it are not at that end of the related questions.
    """

    value: float
    columns: list[int]


def sample_rows(n_rows: int, n_columns: int) -> np.ndarray:
    """Return the rows to test, shuffled. More would only find departures too small to matter."""
    size = min(n_rows, 4000, 400_000 // n_columns)
    return np.random.default_rng(0).choice(n_rows, size, replace=False)


def false_ends(table: np.ndarray, tested: list[int]) -> Iterator[FalseEnd]:
    """Yield the end values of the `tested` columns that behave as a code for no answer does.

    Columns that end in the same value are tested together, since such a code may be rare.
    """
    sharing: dict[tuple[int, float], list[int]] = defaultdict(list)
    sizes = np.zeros(table.shape[1], int)
    for column in tested:
        levels = _levels(table[:, column])
        sizes[column] = len(levels)
        if len(levels) >= 3:
            sharing[-1, levels[0]].append(column)
            sharing[1, levels[-1]].append(column)
    whole = _standardised(table)
    others = _comparison_columns(table)
    for (side, value), columns in sharing.items():
        answers = table[:, columns]
        rest = np.where(answers == value, np.nan, side * answers)
        # Which questions go together is learned without the value, where three levels remain.
        hidden = np.where((answers == value) & (sizes[columns] > 3), np.nan, whole[:, columns])
        hidden -= np.nanmean(hidden, axis=0)
        predicted = side * _predicted(whole[:, others], hidden, others[:, None] != columns)
        neighbours = side * answers == np.nanmax(rest, axis=0)
        ends, beside = (at & np.isfinite(predicted) for at in (answers == value, neighbours))
        if _falls_back(predicted, ends, beside):
            yield FalseEnd(value, columns)
        elif alone := [
            column
            for n, column in enumerate(columns)
            if _falls_back(predicted[:, [n]], ends[:, [n]], beside[:, [n]])
        ]:
            yield FalseEnd(value, alone)


def _falls_back(predicted: np.ndarray, ends: np.ndarray, beside: np.ndarray) -> bool:
    """Return whether an end level's people are less extreme than those at the level beside it.

    `predicted` is each answer as the other questions predict it. `ends` and `beside` mark the cells
    at the two levels. The difference must be statistically significant.
    """
    if min(ends.sum(), beside.sum()) < 5:
        return False
    end, neighbour = predicted[ends].mean(), predicted[beside].mean()
    if neighbour <= 0 or end >= neighbour / 2:
        return False
    # One person's cells are not independent, so each person counts as one cluster.
    shares = (
        np.where(at, predicted - mean, 0).sum(axis=1) / at.sum()
        for at, mean in ((ends, end), (beside, neighbour))
    )
    least = (1 / ends.sum() + 1 / beside.sum()) / 2  # a few people may agree by chance
    error = np.sqrt(max((np.subtract(*shares) ** 2).sum(), least))
    # One column of codes must not speak for all the questions that share its lowest or highest.
    is_lower = np.where(ends, predicted - neighbour, 0).sum(axis=0)[ends.any(axis=0)] < 0
    return bool(is_lower.mean() > 0.5 and neighbour - end > _SURE * error)


def unordered(table: np.ndarray, tested: list[int]) -> list[int]:
    """Return the `tested` columns whose values predict the other columns, but in no order."""
    others = _comparison_columns(table)
    compared, found = np.nan_to_num(_standardised(table[:, others])), []
    for column in tested:
        rows = np.flatnonzero(np.isfinite(table[:, column]))
        _, levels = np.unique(table[rows, column], return_inverse=True)
        if len(rows) >= FEWEST and 2 <= levels.max() < len(rows) / 2:
            rest = compared[rows]
            rest[:, others == column] = 0
            if not _is_plainly_ordered(levels, rest) and _is_unordered(levels, rest):
                found.append(column)
    return found


def _is_plainly_ordered(levels: np.ndarray, others: np.ndarray) -> bool:
    """Return whether the levels' means only rise or only fall, as most questions' do."""
    steps = np.diff(np.bincount(levels, others @ _direction(levels, others)) / np.bincount(levels))
    return bool((steps > 0).all() or (steps < 0).all())


def _is_unordered(levels: np.ndarray, others: np.ndarray) -> bool:
    """Return whether the levels' means on `others` differ significantly from a monotone trend."""
    counts = np.bincount(levels)
    others = others - others.mean(axis=0)
    # Score each half of the people along the direction that best separates the other half's levels.
    halves = slice(len(levels) // 2), slice(len(levels) // 2, None)
    first, second = (_direction(levels[half], others[half]) for half in halves)
    scores = np.empty(len(levels))
    scores[halves[0]] = others[halves[0]] @ (second if first @ second > 0 else -second)
    scores[halves[1]] = others[halves[1]] @ first
    means = np.bincount(levels, scores) / counts
    noise = max(((scores - means[levels]) ** 2).sum() / max(len(levels) - len(counts), 1), 1e-9)
    between = counts @ (means - scores.mean()) ** 2
    misfit = min(counts @ (side * means - _isotonic(side * means, counts)) ** 2 for side in (-1, 1))
    # An age may rise and then fall with the rest, but smoothly: a school's number does not.
    jumps = np.diff(means) ** 2 / (1 / counts[:-1] + 1 / counts[1:])
    chance = noise * (np.sqrt(len(counts) - 1) + _SURE) ** 2
    # Many values are likelier a count than codes, and rows that were resampled or weighted by
    # repeating them make any count look lumpy.
    chance *= 1.6 if len(counts) > 11 else 1
    return bool(min(misfit, jumps.sum()) > chance and misfit > between / 8)


def _direction(levels: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the mixture of the other columns along which the levels' means differ most."""
    members = (levels == np.unique(levels)[:, None]).astype(others.dtype)
    spread = members @ others / np.sqrt(members.sum(axis=1, keepdims=True))
    return np.linalg.svd(spread, full_matrices=False)[2][0]


def _isotonic(means: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the weighted isotonic regression of the means. SciPy's is too slow to import."""
    totals, sizes = (np.append(0, each.cumsum()) for each in (means * counts, counts))
    with np.errstate(invalid="ignore"):
        runs = (totals[1:] - totals[:-1, None]) / (sizes[1:] - sizes[:-1, None])  # from i to j
    lowest = np.minimum.accumulate(runs[:, ::-1], axis=1)[:, ::-1]
    return np.where(np.tri(len(means), dtype=bool).T, lowest, -np.inf).max(axis=0)


def _predicted(others: np.ndarray, scores: np.ndarray, may_use: np.ndarray) -> np.ndarray:
    """Predict each column of `scores` from the columns of `others`, and standardise the result.

    `may_use[i, j]` says whether column i of `others` may help to predict column j.
    """
    known = np.nan_to_num(others)
    weights = known.T @ np.nan_to_num(scores) * may_use
    self_influence = np.nan_to_num(scores) * (
        known**2 @ may_use
    )  # or unrelated questions would agree
    answered = np.isfinite(others) @ abs(weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        predicted = (known @ weights - self_influence) / answered
        counted = np.isfinite(predicted) & np.isfinite(scores)
        centred = predicted - np.where(counted, predicted, 0).sum(axis=0) / counted.sum(axis=0)
        return centred / np.sqrt(np.where(counted, centred**2, 0).sum(axis=0) / counted.sum(axis=0))


def _standardised(table: np.ndarray) -> np.ndarray:
    """Return each column's ranks, with a mean of 0 and a variance of 1."""
    scores = np.full(table.shape, np.nan, np.float32)
    for column, values in enumerate(table.T):
        given = np.isfinite(values)
        _, which, counts = np.unique(values[given], return_inverse=True, return_counts=True)
        if len(counts) > 1:
            ranks = (counts.cumsum() - counts / 2)[which]
            scores[given, column] = (ranks - ranks.mean()) / ranks.std()
    return scores


def _levels(values: np.ndarray) -> np.ndarray:
    """Return a column's distinct values, or none if it has too few answers to test."""
    given = values[np.isfinite(values)]
    return np.unique(given) if len(given) >= FEWEST else given[:0]


def _comparison_columns(table: np.ndarray) -> np.ndarray:
    """Return up to `_MAX_OTHERS` evenly spaced columns to compare the tested ones with."""
    return np.unique(np.linspace(0, table.shape[1] - 1, _MAX_OTHERS).round().astype(int))
