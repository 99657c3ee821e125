"""Decide which numeric columns share a scale, from the levels that each one lacks.

A column that lacks a level is either on another scale or short of a rare answer. Its *surprise* on
a scale is minus the log of the chance that nobody gives the levels that it lacks.
"""

import numpy as np

_NEW_SCALE = 1.5  # the surprise needed for one more scale, in a table that has several
# The surprise needed for a second scale, beyond the log of the number of columns.
_SECOND_SCALE = 5.0
_USUAL = 2.5  # a surprise that is normal, since columns differ in their tails
# The penalty on a scale that starts oddly. So answers from 2 to 5 are taken as 1 to 5 with a rare
# 1.
_ODD_START = 6.0
_MANY = 30  # with this many answers, a column of two values is a yes-or-no question


def group_by_scale(levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return a group number for each column, from its `counts` of the sorted `levels`.

    Every column must have at least one answer.
    """
    spans, span_of = np.unique(
        [_span(levels, row > 0) for row in counts], axis=0, return_inverse=True
    )
    oddness = np.array([_ODD_START * _starts_oddly(levels[span]) for span in spans])
    usual = max(_USUAL, 2 * np.log(len(counts) / 10))  # a catalogue has films that nobody loves
    evidence = np.bincount(span_of, _surprise(counts, counts) - usual) - oddness
    if len(spans) == 1 or evidence.max() < _SECOND_SCALE + np.log(len(counts)):
        return np.zeros(len(counts), int)

    odds = np.full((len(spans), len(counts)), -np.inf)
    is_binary = ((counts > 0).sum(axis=1) == 2) & (counts.sum(axis=1) >= _MANY)
    for group, span in enumerate(spans):
        members = span_of == group
        fits = ~counts[:, ~span].any(axis=1) & (members | ~is_binary | (span.sum() <= 3))
        # The other columns on this scale support it, and adjacent columns count three times.
        support = members.sum() - members + 2 * np.convolve(members, [1, 0, 1])[1:-1]
        surprise = _surprise(counts[fits][:, span], counts[members][:, span]) * ~members[fits]
        odds[group, fits] = np.log(support[fits] + np.exp(-_NEW_SCALE)) - surprise - oddness[group]
    groups = odds.argmax(axis=0)
    # Scales do not start at 3. Where many seem to, a panel rated good and poor things on one scale.
    could_be_one = spans.all(axis=1).any() or np.array_equal(levels, 1 + np.arange(len(levels)))
    is_high = (oddness > 0) & spans[:, -1] & ~spans[:, 0] & could_be_one
    return groups * (is_high[groups].sum() < max(2, len(counts) / 20))


def _span(levels: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Return a mask of the levels from the lowest used to the highest, in their common step."""
    ticks = np.rint(np.clip(levels - levels[used][0], -1e9, 1e9) * 10_000).astype(np.int64)
    step = max(np.gcd.reduce(ticks[used]), 1)
    return (ticks >= 0) & (ticks <= ticks[used][-1]) & (ticks % step == 0)


def _starts_oddly(levels: np.ndarray) -> bool:
    """Return whether levels neither start at 0 or 1, nor are centred on 0, as real scales are."""
    return len(levels) < 2 or levels[0] not in (0, 1, -levels[-1])


def _surprise(counts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return each column's surprise, if it were on the scale of the columns in `others`.

    The expected count of a level that the column lacks is a share of the nearest level that it
    uses. That share is taken from the other columns, or from the fall of this column's tail,
    whichever is smaller.
    """
    together = (others > 0).T.astype(float) @ others  # [k, j]: the count of j where k occurs too
    ratios = np.where(together > 0, np.diag(together)[:, None] / np.maximum(together, 1), 1)
    surprises = np.zeros(len(counts))
    for column, row in enumerate(counts):
        used, lacking = np.flatnonzero(row), np.flatnonzero(row == 0)
        nearest = used[abs(lacking[:, None] - used).argmin(axis=1)]
        falls = np.ones(len(lacking))
        if len(used) > 1:
            falls[lacking < used[0]] = min(1, row[used[0]] / row[used[1]])
            falls[lacking > used[-1]] = min(1, row[used[-1]] / row[used[-2]])
        expected = np.minimum(ratios[lacking, nearest], falls ** abs(lacking - nearest))
        surprises[column] = row @ np.log1p(np.bincount(nearest, expected, len(row)))
    return surprises
