"""The search for the best items, against scoring all of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mmmf.lists import top_n
from mmmf.lists.top_n import Entries, ItemIndex, search

N_ITEMS = 6000


def problem(n_users, spread, floor):
    random = np.random.default_rng(n_users)
    sizes = random.lognormal(0, spread, N_ITEMS).astype(np.float32)
    P, Q = (random.standard_normal((n, 8), np.float32) for n in (n_users, N_ITEMS))
    P[-1] *= n_users == 1  # among several, one has no taste
    index = ItemIndex(Q, sizes * random.random(N_ITEMS, np.float32), P, floor, sizes)
    return random, P, index


@pytest.mark.parametrize("n_users", [1, 3, 200])
@pytest.mark.parametrize("spread", [0, 2])
@pytest.mark.parametrize("n", [1, 10, 700])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_search_is_exact(n_users, spread, n, weighted):
    random, P, index = problem(n_users, spread, 0.5 if weighted else -np.inf)
    weights = random.uniform(0.01, 1, (n_users, N_ITEMS)).astype(np.float32)
    barred, closed = random.random(weights.shape) < 0.2, random.random(N_ITEMS) < 0.1
    barred[0, np.argsort(-index.scales)[:1500]] = True
    candidates = np.flatnonzero(random.random(N_ITEMS) < 0.9).astype(np.int32)
    weigh = (lambda owners, columns: weights[owners, columns]) if weighted else None
    lists = search(index, candidates, P, weigh, n, Entries(*barred.nonzero()), closed)

    scores = np.maximum(P @ index.factors.T * index.scales + index.offsets, index.floors)
    scores *= weights if weighted else 1
    scores[barred | closed | ~np.isin(np.arange(N_ITEMS), candidates)] = -np.inf
    assert_allclose(lists.scores, -np.sort(-scores)[:, :n].ravel(), rtol=1e-4, atol=1e-5)
    assert_allclose(scores[lists.owners, lists.columns], lists.scores, rtol=1e-4, atol=1e-5)
    assert_array_equal(lists.ranks, np.tile(np.arange(1, n + 1), n_users))


def test_the_long_tail_is_never_scored(monkeypatch):
    _, P, index = problem(1, 3, 0)
    scored, affinities = [], ItemIndex.affinities
    monkeypatch.setattr(ItemIndex, "affinities", lambda *a: scored.extend(a[3]) or affinities(*a))
    search(index, None, P, None, 10, Entries(*np.empty((2, 0), int)), None)
    assert 10 <= len(scored) < N_ITEMS / 10


@pytest.mark.parametrize("spread", [0, 2])
@pytest.mark.parametrize("floor", [-np.inf, 0.5])
def test_bytes_lose_none_of_one_users_best_items(monkeypatch, spread, floor):
    monkeypatch.setattr(top_n, "FEW", 0)
    _, P, index = problem(30, spread, floor)
    for p in P:
        scores = np.maximum(index.factors @ p * index.scales + index.offsets, floor)
        order = np.argsort(-scores)
        barred = Entries(np.zeros(50, int), order[:100:2])
        lists = search(index, None, p[None], None, 50, barred, None)
        assert_allclose(lists.scores, scores[order[1:100:2]], rtol=1e-4)
    assert index.quantized() is not None
