"""Learn a ranking: its coefficients on part of the entries, and the rest on all of them."""

from dataclasses import replace
from functools import partial

import numpy as np

from mmmf.compute.threads import Pool
from mmmf.data.times import latest_time
from mmmf.lists import neighbour_fit, signals
from mmmf.lists.history import HOUR, Interactions
from mmmf.lists.implicit_als import WIDTH, Implicit, by_item_and_user, fit_implicit
from mmmf.lists.neighbours import Neighbours
from mmmf.lists.popularity import item_prior, popularities, relative_lengths
from mmmf.lists.ranking import Ranking
from mmmf.lists.replay import dated_stages, scrambled, undated_stages
from mmmf.lists.sources import Source


def fit_ranking(source: Source, n_items: int, is_dated: bool, n_jobs: int | None) -> Ranking:
    """Learn the ranking by "next", if `is_dated`, or else the one by "picks"."""
    import scipy.linalg  # noqa: F401  (a pool limits the threads only of a BLAS that is loaded)

    entries = _in_order(source.sample(), is_dated)
    is_pick = ~entries.is_disliked
    if not is_pick.any():  # with nothing but dislikes, all that is known is what people rate
        entries, is_pick = entries._replace(likings=np.zeros_like(entries.likings)), ~is_pick
    picks, entries = entries.take(is_pick), entries.by_user()
    with Pool(n_jobs) as pool:
        implicit, of_items, of_entries = _replayed(entries, picks, n_items, is_dated, pool)
        del entries  # the next step needs the most memory
        implicit = source.implicit(implicit, pool)
        tables = _tables(picks.by_user(), np.ones(n_items, bool), pool)
        [popularity] = popularities(picks, n_items, [len(picks.rows)], is_dated)
        features = popularity.features(np.arange(n_items), relative_lengths(implicit.factors))
        scales, is_picked = (
            np.exp(np.einsum("sf,fi->si", of_items, features)),
            popularity.people > 0,
        )
        # Nothing was learned about items that nobody has picked, so they rank last.
        scales[:, ~is_picked] = scales[:, is_picked].min(axis=1, keepdims=True)
        if_new, popular, of_taste, *of_tables = scales
        scaled = zip(tables, of_tables, strict=True)
        ranking = Ranking(
            tastes=np.empty((0, WIDTH), np.float32),
            factors=implicit.factors,
            gram=implicit.gram,
            popularity=popular,
            popularity_if_new=if_new,
            scales=of_taste,
            floors=signals.FLOOR * popular,
            counts=popularity.people.astype(np.float32),
            is_unrated=source.item_counts() == 0,
            now=float(np.ceil(latest_time(picks.times) / HOUR) * HOUR) if is_dated else None,
            neighbours=neighbour_fit.joined(
                [replace(table, values=table.values * by[table.columns]) for table, by in scaled]
            ),
            coefficients=of_entries,
        )
        return replace(ranking, tastes=source.tastes(replace(ranking, neighbours=None), pool))


def _in_order(entries: Interactions, is_dated: bool) -> Interactions:
    """Sort the entries by time. Ties are shuffled, and an unknown time counts as the earliest."""
    order = np.argsort(scrambled(entries.rows, entries.columns))
    if not is_dated:  # the times are all 0, in the type that takes least memory
        return entries._replace(times=np.zeros(len(order), np.int8)).take(order)
    earliest = np.fmin.reduce(entries.times, initial=np.finfo(np.float32).max)
    entries = entries._replace(times=np.nan_to_num(entries.times, nan=earliest))
    return entries.take(order[np.argsort(entries.times[order], kind="stable")])


def _replayed(
    entries: Interactions, picks: Interactions, n_items: int, is_dated: bool, pool: Pool
) -> tuple[Implicit | None, np.ndarray, np.ndarray]:
    """Return the last factors of the replay, and the items' and the entries' coefficients."""
    implicit, examples = None, []
    for past, questions in (dated_stages if is_dated else undated_stages)(entries, picks, n_items):
        if not (questions := [group for group in questions if group.histories.n_users]):
            continue
        shape = past.n_users, n_items
        implicit = fit_implicit(by_item_and_user(past.rows, past.columns, shape), pool, implicit)
        is_needed = np.zeros(n_items, bool)
        for group in questions:
            is_needed[group.histories.columns] = True
        tables = _tables(past, is_needed, pool)
        make = partial(
            signals.examples_of,
            implicit=implicit,
            lengths=relative_lengths(implicit.factors),
            tables=tables,
            all_neighbours=neighbour_fit.joined(tables),
        )
        examples += [group for group in pool.map(make, questions) if group is not None]
    return implicit, *signals.learn(examples, item_prior(is_dated), pool)


def _tables(picks: Interactions, is_needed: np.ndarray, pool: Pool) -> list[Neighbours]:
    """Return two tables of each item's neighbours: one from counts, and one from EASE's regression.

    `picks` are the ratings and events that are not dislikes. Neighbours are counted only for the
    items that `is_needed` marks. The order is that of the last two rows of `item_prior`.
    """
    counted = neighbour_fit.counted(picks, is_needed, pool)
    return [counted, neighbour_fit.regressed(picks, len(is_needed))]
