"""How latents turn into answers, and where a chain's thresholds and latents start.

An ordered column has one latent, and a threshold between each two of its values. Up to eleven of
those are knots, whose gaps are learned. The others keep their places between the knots, so a
continuous column loses no resolution and costs no more than a short scale does.

A nominal column has a latent for each name, and the largest is the answer.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mmmf.data.columns import Column
from mmmf.model.normal import FAR

MOST_GAPS = 10
_UNSEEN = 0.3  # the pseudo-count of a level that nobody gave


class Answering(NamedTuple):
    """The thresholds that turn each latent into an answer."""

    rivals: np.ndarray  # latents × 2: the range of the latents that belong to the same column
    starts: np.ndarray  # where each latent's part of `places` and `edges` starts
    places: np.ndarray  # each threshold's: m + f lies a share f of the way up gap m
    edges: np.ndarray  # -FAR, the thresholds, FAR
    gaps: np.ndarray  # latents × MOST_GAPS, ending in zeros
    centres: np.ndarray  # likewise: the share of each gap that lies below 0
    counts: np.ndarray  # likewise: how many answers lie in each gap


class _Start(NamedTuple):
    """One latent's part of `Answering`, its mean, and its value for each person."""

    places: np.ndarray
    thresholds: np.ndarray
    gaps: np.ndarray
    centres: np.ndarray
    counts: np.ndarray
    mean: float
    latents: np.ndarray


def normal_scores(column: Column) -> np.ndarray:
    """Return the normal quantile of each person's rank in an ordered column, or 0 if missing."""
    shares = _cumulative_shares(column)
    scores = ndtri((shares[:-1] + shares[1:]) / 2).astype(np.float32)
    return np.where(column.codes < 0, 0, scores[column.codes.clip(0)])


def is_continuous(column: Column) -> bool:
    """Return whether an ordered column has more thresholds than can be knots."""
    return len(column.values) > MOST_GAPS + 2


def n_latents(column: Column) -> int:
    """Return a column's number of latents: one, unless it is nominal with three or more names."""
    return 1 if column.kind == "ordered" or len(column.values) == 2 else len(column.values)


def first_state(columns: Sequence[Column]) -> tuple[Answering, np.ndarray, np.ndarray]:
    """Return thresholds that match the columns' histograms, the latents' means, and the latents."""
    widths = np.array([n_latents(column) for column in columns])
    found = [
        start
        for column, width in zip(columns, widths, strict=True)
        for start in ([_ordered_start(column)] if width == 1 else _nominal_starts(column))
    ]
    rivals = np.column_stack([widths.cumsum() - widths, widths.cumsum()]).repeat(widths, axis=0)
    by_gap = np.zeros((3, len(found), MOST_GAPS), np.float32)
    for latent, start in enumerate(found):
        by_gap[:, latent, : len(start.gaps)] = start.gaps, start.centres, start.counts
    answering = Answering(
        rivals,
        np.cumsum([0, *(len(start.places) + 2 for start in found)]),
        np.concatenate([np.pad(start.places, 1) for start in found], dtype=np.float32),
        np.concatenate([np.r_[-FAR, start.thresholds, FAR] for start in found], dtype=np.float32),
        *by_gap,
    )
    means = np.array([start.mean for start in found])
    return answering, means, np.array([start.latents for start in found], np.float32)


def _cumulative_shares(column: Column) -> np.ndarray:
    counts = np.maximum(column.counts, _UNSEEN)
    return np.append(0, counts.cumsum() / counts.sum())


def _ordered_start(column: Column) -> _Start:
    """Return the starting thresholds and latents that match an ordered column's histogram."""
    below = _cumulative_shares(column)[1:-1]
    cuts, knots = ndtri(below), np.arange(len(below))
    if is_continuous(column):
        aims = np.linspace(cuts[0], cuts[-1], MOST_GAPS + 1)
        knots = np.unique(abs(cuts - aims[:, None]).argmin(axis=1))
    # A gap grows about the point that leaves the mean of the latents where it is.
    gaps, centres = np.diff(cuts[knots]), 1 - (below[knots[1:]] + below[knots[:-1]]) / 2
    mean = -(gaps @ centres) - cuts[0]
    places = np.interp(cuts, cuts[knots], np.arange(len(knots)))
    counts = np.diff(column.counts.cumsum()[knots])
    return _Start(places, cuts + mean, gaps, centres, counts, mean, normal_scores(column) + mean)


def _nominal_starts(column: Column) -> list[_Start]:
    """Return a start for each name's latent, with means that roughly give the names' shares."""
    quantiles, empty = ndtri(np.diff(_cumulative_shares(column))), np.empty(0)
    means = 0.8 * (quantiles - quantiles.mean())
    latents = (np.where(column.codes == k, means.max() + 0.5, at) for k, at in enumerate(means))
    return [_Start._make([empty] * 5 + [*both]) for both in zip(means, latents, strict=True)]
