"""Ratings drawn from a planted ordinal model, for examples, tests and benchmarks."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from mmmf.data.ids import Ids
from mmmf.data.ratings import Ratings
from mmmf.data.scale import Scale
from mmmf.errors import InputError

_BLOCK = 1 << 18  # ratings scored at once
_GENRES = ("Action", "Comedy", "Horror", "Fantasy", "Romance", "Drama", "Family", "Documentary")
_FIRSTS = (
    "Amber Borrowed Clockwork Damp Eleventh Folded Gravel Humming Inland Juniper Knitted Lopsided"
    " Marzipan Nearest Overdue Pewter Quilted Reluctant Saffron Tidal"
)
_LASTS = (
    "Almanac Beekeeper Canal Dirigible Estuary Ferryman Greenhouse Heron Inventory Junction Kettle"
    " Locksmith Metronome Notary Observatory Parsnip Quarry Regatta Semaphore Tramline"
)


def generate(
    n_users: int, n_items: int, n_ratings: int, levels: int = 5, rank: int = 8, seed: int = 0
) -> Ratings:
    """Draw random ratings from an ordinal factorization with known structure.

    A rating is 1 plus the number of the user's thresholds below u·v + both offsets + logistic
    noise. As in real data, a few users and a few items account for much of the table.

    Parameters
    ----------
    n_users, n_items
        The size of the matrix. Ids count from 0.
    n_ratings
        The exact number of ratings.
    levels
        The ratings run from 1 to this number.
    rank
        The length of the true factors u and v.
    seed
        The same seed gives the same ratings.

    Returns
    -------
    Ratings
        The ratings, grouped by user.

    Examples
    --------
    >>> from mmmf import synthetic
    >>> ratings = synthetic.generate(50, 20, 300)
    >>> len(ratings), ratings.shape
    (300, (50, 20))
    """
    return _plant(n_users, n_items, n_ratings, levels, rank, seed)[0]


def sample() -> tuple[Ratings, pd.DataFrame]:
    """Return the dated ratings of a made-up film club, and each film's title and genres."""
    ratings, V = _plant(n_users=800, n_items=400, n_ratings=36_000, levels=5, rank=4, seed=1)
    rng = np.random.default_rng(1)
    joined = rng.integers(1_577_836_800, 1_704_067_200, len(ratings.users))  # 2020 to 2023
    times = joined[ratings.rows] + rng.integers(365 * 86_400, size=len(ratings))
    users, items = (Ids(np.arange(1, count + 1)) for count in ratings.shape)

    words = rng.permutation([f"{a} {b}" for a in _FIRSTS.split() for b in _LASTS.split()])
    years = rng.integers(1960, 2020, len(items))
    # A film has the genres that its planted factors point to, so they do help to predict.
    leanings = np.hstack([V, -V])
    has_genre = leanings >= np.minimum(leanings.max(axis=1, keepdims=True), 0.8)
    films = {
        "title": [f"The {name} ({year})" for name, year in zip(words, years, strict=True)],
        "genres": ["|".join(compress(_GENRES, row)) for row in has_genre],
    }
    dated = replace(ratings, users=users, items=items, times=times.astype(np.float64))
    return dated, pd.DataFrame(films, items.index.rename("item"))


def _plant(
    n_users: int, n_items: int, n_ratings: int, levels: int, rank: int, seed: int
) -> tuple[Ratings, np.ndarray]:
    """Draw a random model and ratings from it. Return the ratings and the true item factors."""
    if not 0 < n_ratings <= n_users * n_items:
        raise InputError(
            f"`n_ratings=` must be from 1 to users × items, which is {n_users * n_items:,}, not"
            f" {n_ratings:,}."
        )
    rng = np.random.default_rng(seed)
    counts = _share_out(n_ratings, rng.lognormal(0, 1, n_users), n_items)
    rows = np.repeat(np.arange(n_users, dtype=np.int32), counts)
    columns = _pick_items(rng, counts, rng.lognormal(0, 1.3, n_items))

    U, V = (rng.standard_normal((n, rank), np.float32) for n in (n_users, n_items))
    U *= 2 / np.sqrt(rank)
    user_offsets, item_offsets = rng.normal(0.7, 0.8, n_users), rng.normal(0, 1, n_items)
    gaps = rng.lognormal(0, 0.25, (n_users, levels - 1)) * 10 / levels
    thresholds = gaps.cumsum(axis=1)
    thresholds -= thresholds.mean(axis=1, keepdims=True)

    codes = np.empty(n_ratings, np.uint8)
    for start in range(0, n_ratings, _BLOCK):
        block = slice(start, start + _BLOCK)
        users, items = rows[block], columns[block]
        z = np.einsum("ij,ij->i", U.take(users, axis=0), V.take(items, axis=0))
        z = z + user_offsets[users] + item_offsets[items] + rng.logistic(size=len(z))
        codes[block] = sum(z > threshold[users] for threshold in thresholds.T)
    scale = Scale.of(range(1, levels + 1))
    ids = Ids(np.arange(n_users)), Ids(np.arange(n_items))
    return Ratings(*ids, scale, rows, columns, codes), V


def _share_out(total: int, weights: np.ndarray, most: int) -> np.ndarray:
    """Split `total` into whole numbers up to `most`: one each if possible, the rest by weight."""
    counts = np.full(len(weights), int(total >= len(weights)))
    while left := total - counts.sum():
        cumulative = np.cumsum(weights * (counts < most))
        shares = np.diff(np.rint(cumulative / cumulative[-1] * left), prepend=0)
        counts = np.minimum(counts + shares.astype(int), most)
    return counts


def _pick_items(rng: np.random.Generator, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Draw `counts[u]` distinct items for each user u in turn, favouring the heavier items."""
    # An urn with each item in proportion to its weight makes a weighted draw a single look-up.
    copies = np.ceil(8 * weights / weights.mean()).astype(int)
    urn = np.repeat(np.arange(len(weights), dtype=np.int32), copies)
    picked = np.empty(counts.sum(), np.int32)
    for stop, count in zip(np.cumsum(counts), counts, strict=True):
        items = np.sort(urn[rng.integers(len(urn), size=2 * count)])
        items = items[np.diff(items, prepend=-1) > 0]
        if len(items) < count:  # too many repeats, so sample without replacement instead
            items = np.argsort(rng.exponential(size=len(weights)) / weights)[:count]
        picked[stop - count : stop] = rng.permutation(items)[:count]
    return picked
