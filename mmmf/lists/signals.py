"""Learn how much each signal counts, for each item and for each entry in a user's history.

Each signal is multiplied by e^(its coefficients · the item's features), and sums over a history
with the weights e^(its coefficients · the entry's features). A user is taken to choose among a
hundred likely candidates with chances in proportion to affinity^γ.
"""

from typing import Any, NamedTuple

import numpy as np

from mmmf.compute.kernels import kernel
from mmmf.compute.simd import load, total
from mmmf.compute.threads import Pool
from mmmf.lists.history import HISTORY_PRIOR, History
from mmmf.lists.implicit_als import WIDTH, Implicit, weighted_sums
from mmmf.lists.neighbours import Neighbours
from mmmf.lists.replay import Questions

# Taste can lower an item to this share of its popularity.
FLOOR = 0.3
# The candidates are the most lifted items, and then the best of the most popular ones.
_CANDIDATES, _LIFTED, _POPULAR = 100, 60, 500
# The loss is −chance^0.3, not −log(chance): what no list would have held counts for little.
_FOCUS = 0.3
_PRECISION = 15
_EFFORT = {"maxiter": 20, "maxfun": 25, "maxls": 5, "ftol": 1e-6}


class Examples(NamedTuple):
    """Held-out questions, with what is needed to score their candidates for any coefficients."""

    history: History
    implicit: Implicit
    candidates: np.ndarray  # questions × places
    is_open: np.ndarray  # whether a place holds a candidate
    features: np.ndarray  # features × the distinct candidates
    distinct: np.ndarray  # each place's position among those
    links: list[Any]  # for each table of neighbours, a sparse matrix of places × entries
    gains: np.ndarray  # questions × places: the weight of each candidate that was liked


def examples_of(
    questions: Questions,
    implicit: Implicit,
    lengths: np.ndarray,
    tables: list[Neighbours],
    all_neighbours: Neighbours,
) -> Examples | None:
    """Return the questions as `Examples`, with candidates chosen under the prior.

    Questions whose answers are not among their candidates are left out. Return None if none remain.
    """
    histories, answers, popularity, now = questions
    history = History.of(histories, popularity.people, now)
    candidates, is_open = _candidates(history, questions, implicit, all_neighbours)
    n_items, lines = len(lengths), np.arange(histories.n_users)[:, None]
    liked = answers.rows.astype(np.int64) * n_items + answers.columns
    is_hit = is_open & np.isin(lines * n_items + candidates, liked)
    if not (kept := is_hit.any(axis=1)).any():
        return None
    # A list is judged as a whole, so a user's likes share little more than one vote.
    gains = (is_hit * np.bincount(answers.rows)[:, None] ** -0.75)[kept].astype(np.float32)
    histories = histories.take(kept[histories.rows])
    rows = (kept.cumsum(dtype=np.int32) - 1)[histories.rows]
    history = History.of(histories._replace(n_users=len(gains), rows=rows), popularity.people, now)
    candidates, is_open = candidates[kept], is_open[kept]
    items, distinct = np.unique(candidates, return_inverse=True)
    links = [_links(history, table, candidates, is_open) for table in tables]
    features = popularity.features(items, lengths)
    return Examples(history, implicit, candidates, is_open, features, distinct, links, gains)


def learn(examples: list[Examples], prior: np.ndarray, pool: Pool) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients of the items' features, given their prior, and of the entries'."""
    from scipy.optimize import minimize

    start = np.r_[prior.ravel(), HISTORY_PRIOR.ravel(), 0.5]

    def unpacked(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        items, entries = np.split(point[:-1].astype(np.float32), [prior.size])
        return items.reshape(prior.shape), entries.reshape(2, -1), 1 + float(np.exp(point[-1]))

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, offset = unpacked(point), point - start
        parts = pool.map(lambda batch: loss(batch, *coefficients), examples)
        value = sum(part[0] for part in parts) + _PRECISION * offset @ offset / 2
        gradient = sum(part[1] for part in parts) + _PRECISION * offset
        if not np.isfinite(gradient).all():  # the step was too long: this makes the search go back
            return 1e9, np.zeros_like(point)
        return value, gradient

    found = minimize(objective, start, jac=True, method="L-BFGS-B", options=_EFFORT)
    return unpacked(found.x)[:2]


@np.errstate(all="ignore")
def loss(
    examples: Examples, of_items: np.ndarray, of_entries: np.ndarray, gamma: float
) -> tuple[float, np.ndarray]:
    """Return the loss, and its gradient in the items' and entries' coefficients and log(γ − 1)."""
    history, (Q, gram), candidates, is_open, features, distinct, links, gains = examples
    picked, (n_questions, n_places) = history.entries.columns, candidates.shape
    places, inverse = np.arange(n_questions + 1) * n_places, np.linalg.inv(gram)
    scales, weights = (
        np.exp(of_items @ features).take(distinct, axis=1),
        history.weights(of_entries),
    )

    # The parts of the affinity, in the order of the rows of `of_items`.
    is_new = (np.diff(history.starts) == 0)[:, None]
    tastes = weighted_sums(history.starts, picked, weights[0], Q) @ inverse
    taste = scales[2] * _products(places, candidates.ravel(), tastes, Q).reshape(gains.shape)
    is_above_floor = taste > (FLOOR - 1) * scales[1]
    lifts = scales[3:] * np.array([matrix @ weights[1] for matrix in links]).reshape(
        scales[3:].shape
    )
    is_lifted = lifts.sum(axis=0) > 0
    popular = scales[1] * np.where(is_above_floor, np.float32(1), np.float32(FLOOR)) * ~is_new
    parts = np.array([scales[0] * is_new, popular, taste * is_above_floor, *(lifts * is_lifted)])

    affinities = parts.sum(axis=0)
    logs = np.log(affinities)
    chances = is_open * np.exp(gamma * (logs - logs.max(axis=1, keepdims=True)))
    chances /= chances.sum(axis=1, keepdims=True)
    hits = gains.nonzero()
    rewards = gains[hits] * (n_places / 2 * chances[hits].astype(float)) ** _FOCUS

    slopes = chances * np.bincount(hits[0], rewards).astype(np.float32)[:, None]
    slopes[hits] -= rewards
    in_gamma = (gamma - 1) * np.vdot(slopes, logs)
    slopes *= gamma / affinities
    in_items = [features @ np.bincount(distinct.ravel(), (slopes * p).ravel()) for p in parts]
    pulls = (slopes * is_above_floor * scales[2]).ravel()
    in_tastes = weighted_sums(places, candidates.ravel(), pulls, Q) @ inverse
    through_links = zip(links, slopes * is_lifted * scales[3:], strict=True)
    in_weights = [
        _products(history.starts, picked, in_tastes, Q),
        sum(matrix.T @ pull.ravel() for matrix, pull in through_links),
    ]
    in_entries = (weights * in_weights) @ history.features.T
    return -rewards.sum() / _FOCUS, np.r_[np.ravel(in_items), in_entries.ravel(), in_gamma]


def _candidates(
    history: History, questions: Questions, implicit: Implicit, neighbours: Neighbours
) -> tuple[np.ndarray, np.ndarray]:
    """Return each question's candidates under the prior, and which places hold one."""
    entries, weights = history.entries, history.weights(HISTORY_PRIOR.astype(np.float32))
    lifts = neighbours.lifts(history, weights[1], _LIFTED)
    popular = questions.popularity.likeliest(_POPULAR)
    sums = weighted_sums(history.starts, entries.columns, weights[0], implicit.factors)
    tastes = np.maximum(sums @ np.linalg.inv(implicit.gram) @ implicit.factors[popular].T, 0)
    chart = np.sqrt(questions.popularity.statistics[:1, popular])
    scores = sum(x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-20) for x in (tastes, chart))
    scores = np.hstack([scores, np.where(lifts.values > 0, 9, -1), np.full((len(sums), 1), -1)])
    places = np.full(len(implicit.factors), -1)  # the last place takes the items that are not here
    places[popular] = np.arange(len(popular))
    lines, lifted = lifts.values.nonzero()
    scores[lines, places[lifts.columns[lines, lifted]]] = -1
    scores[entries.rows, places[entries.columns]] = -1
    size = min(_CANDIDATES, scores.shape[1] - 1)
    best = np.argpartition(scores[:, :-1], -size, axis=1)[:, -size:]
    columns = np.hstack([np.tile(popular.astype(np.int32), (len(sums), 1)), lifts.columns])
    return np.take_along_axis(columns, best, 1), np.take_along_axis(scores, best, 1) >= 0


def _links(history: History, table: Neighbours, candidates: np.ndarray, is_open: np.ndarray) -> Any:
    """Return the table's link from each entry to each of its question's candidates."""
    from scipy.sparse import csc_array

    picked, leads = history.entries.columns, history.signs[1] > 0
    most_links = np.diff(table.starts)[picked[leads]].sum()
    ends, cells = np.zeros(len(picked) + 1, np.int32), np.empty(most_links, np.int32)
    values, slots = np.empty(most_links, np.float32), np.zeros(len(table.starts), np.int32)
    listed = np.where(is_open, candidates, len(slots) - 1)
    _find_links(history.starts, picked, leads, *table.arrays, listed, slots, ends, cells, values)
    found = values[: ends[-1]].copy(), cells[: ends[-1]].copy(), ends
    return csc_array(found, (candidates.size, len(picked)))


def _products(starts: np.ndarray, columns: np.ndarray, P: np.ndarray, Q: np.ndarray) -> np.ndarray:
    """Return the product of each row of P with the rows of Q at that row's columns."""
    result = np.empty(len(columns), np.float32)
    _multiply(starts, columns, P, Q, result)
    return result


@kernel
def _multiply(
    starts: np.ndarray, columns: np.ndarray, P: np.ndarray, Q: np.ndarray, result: np.ndarray
) -> None:
    """Write into `result` the product of each row of P with Q's rows at that row's `columns`."""
    for row in range(len(P)):
        p = load(P, row, WIDTH)
        for entry in range(starts[row], starts[row + 1]):
            result[entry] = total(p * load(Q, columns[entry], WIDTH))


@kernel
def _find_links(
    starts: np.ndarray,
    picked: np.ndarray,
    leads: np.ndarray,
    link_starts: np.ndarray,
    link_columns: np.ndarray,
    link_values: np.ndarray,
    candidates: np.ndarray,
    slots: np.ndarray,  # for each item, one more than its cell among the candidates, or 0
    ends: np.ndarray,
    cells: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write the links from entries to candidates as a CSC matrix: `ends`, `cells` and `values`."""
    size = 0
    for user in range(len(candidates)):
        for place, item in enumerate(candidates[user]):
            slots[item] = user * candidates.shape[1] + place + 1
        for entry in range(starts[user], starts[user + 1]):
            if leads[entry]:
                for link in range(link_starts[picked[entry]], link_starts[picked[entry] + 1]):
                    cells[size], values[size] = slots[link_columns[link]] - 1, link_values[link]
                    size += cells[size] >= 0
            ends[entry + 1] = size
        for item in candidates[user]:
            slots[item] = 0
