"""Hide some entries, and make the examples from which a ranking's coefficients are learned.

With times, the latest entries are replayed in windows. A window asks two things: what its users
went on to like, given only what came before it; and what they liked next, given their first few
entries in it too, as when a visitor is folded in. Without times, a random fifth is hidden.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmmf.data.csr import expand_ranges
from mmmf.lists.history import Interactions
from mmmf.lists.popularity import Popularity, person_weights, popularities

# This share of the entries is hidden, or this many if that is less.
_HIDDEN, _MOST_HIDDEN = 0.2, 60_000
_WINDOWS = 20
# A window has at most this many questions, and this many entries in their histories.
_QUESTIONS, _ENTRIES = 300, 15_000
_UNDATED_WINDOWS = 8
# A question about what came next takes up to `_STEP` entries more, and asks about the next ten.
# A user with many entries in a window is asked up to `_REPEATS` times.
_STEP, _NEXT, _REPEATS = 8, 10, 4


class Questions(NamedTuple):
    """Histories, what each one's user then liked, and the items as they stood at the time."""

    histories: Interactions
    answers: Interactions
    popularity: Popularity
    now: float | None


class Stage(NamedTuple):
    """The picks from which factors and neighbours may be learned, and questions to put to them."""

    picks: Interactions
    questions: list[Questions]


def scrambled(rows: np.ndarray, columns: np.ndarray | int) -> np.ndarray:
    """Return a random integer for each pair, which does not depend on the other pairs."""
    keys = (rows.astype(np.uint64) << 32) + np.asarray(columns, np.uint64) + 1
    for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:  # as in SplitMix64
        keys *= multiplier
        keys ^= keys >> 31
    return keys


def dated_stages(entries: Interactions, picks: Interactions, n_items: int) -> Iterator[Stage]:
    """Replay the end of `entries`. `picks` are those that are not dislikes, in order of time."""
    share, clock = min(_HIDDEN, _MOST_HIDDEN / len(picks.rows)), person_weights(picks).cumsum()
    even = np.linspace(1 - share, 1, _WINDOWS, endpoint=False) * clock[-1]
    cuts = np.unique(picks.times[np.searchsorted(clock, even)])  # equal times stay together
    cuts = cuts[cuts > picks.times[0]]
    if not len(cuts):
        return
    stops, starts = np.searchsorted(picks.times, cuts).tolist(), entries.starts
    late = entries.take(entries.times >= cuts[0])
    windows, questions = np.searchsorted(cuts, late.times, "right") - 1, []
    for window, popularity in enumerate(popularities(picks, n_items, stops, True)):
        users, sizes = np.unique(late.rows[windows == window], return_counts=True)
        left = np.bincount(late.rows[windows >= window])[users]
        ends = starts[users + 1]
        firsts = ends - left
        spans = [(users, firsts, firsts + sizes)]
        for repeat in range(_REPEATS):
            taken = 1 + (scrambled(users, repeat) % _STEP).astype(int)
            splits = firsts + (_STEP * repeat + taken if repeat else np.minimum(taken, left // 2))
            asked = sizes >= _STEP * repeat + _NEXT if repeat else left > 1
            spans.append((users[asked], splits[asked], np.minimum(splits + _NEXT, ends)[asked]))
        users, splits, ends = map(np.concatenate, zip(*spans, strict=True))
        found = _ask(entries, users, starts[users], splits, ends)
        questions.append(Questions(*found, popularity, cuts[window]))
    # Factors and neighbours are learned afresh halfway, unless little is hidden.
    step = _WINDOWS // 2 if share > _HIDDEN / 2 else _WINDOWS
    for first in range(0, len(cuts), step):
        yield Stage(picks.take(slice(stops[first])).by_user(), questions[first : first + step])


def undated_stages(entries: Interactions, picks: Interactions, n_items: int) -> Iterator[Stage]:
    """Hide a random part of `entries`. `picks` are those that are not dislikes."""

    def is_hidden(some: Interactions) -> np.ndarray:
        return scrambled(some.columns, some.rows) < int(_HIDDEN * 2**64)

    picks = picks.take(~is_hidden(picks)).by_user()
    if not len(picks.rows):
        return
    [popularity] = popularities(picks, n_items, [len(picks.rows)], False)
    hidden = is_hidden(entries)
    sizes = np.bincount(entries.rows[hidden], minlength=entries.n_users)
    entries = entries.take(np.r_[np.flatnonzero(~hidden), np.flatnonzero(hidden)]).by_user()
    starts, questions = entries.starts, []
    for window in range(_UNDATED_WINDOWS):
        users = np.arange(window, entries.n_users, _UNDATED_WINDOWS)
        ends = starts[users + 1]
        found = _ask(entries, users, starts[users], ends - sizes[users], ends)
        questions.append(Questions(*found, popularity, None))
    yield Stage(picks, questions)


def _ask(
    entries: Interactions,
    users: np.ndarray,
    starts: np.ndarray,
    splits: np.ndarray,
    stops: np.ndarray,
) -> tuple[Interactions, Interactions]:
    """Return a sample of histories, from a start to a split, and the likes from there to a stop."""
    owners, positions = expand_ranges(splits, stops)
    chosen = np.unique(owners[entries.take(positions).is_liked])
    chosen = chosen[np.argsort(scrambled(users[chosen], (stops - starts)[chosen]))][:_QUESTIONS]
    lengths = (splits - starts)[chosen]
    chosen = chosen[lengths.cumsum() - lengths < _ENTRIES]

    def between(lows: np.ndarray, highs: np.ndarray) -> Interactions:
        owners, positions = expand_ranges(lows[chosen], highs[chosen])
        return entries.take(positions)._replace(n_users=len(chosen), rows=owners.astype(np.int32))

    answers = between(splits, stops)
    return between(starts, splits), answers.take(answers.is_liked)
