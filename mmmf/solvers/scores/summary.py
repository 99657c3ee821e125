"""Run the chain, and turn each of its draws into figures on the ratings' own scale."""

from typing import NamedTuple

import numpy as np

from mmmf import progress
from mmmf.compute.kernels import kernel
from mmmf.compute.simd import LANES, full, load, store, total
from mmmf.compute.threads import Pool
from mmmf.errors import FitError
from mmmf.model.normal import cdf
from mmmf.solvers.scores.chain import LAPSE_RATES, LENIENCY, NOISE, STRETCHES, PanelChain, set_edges
from mmmf.solvers.scores.panel import Edges, Panel

# What a rater would give is worked out for this many qualities, and interpolated between them.
_GRID = 2 * LANES
# A rater is careless if their consistency is at most this share of the median rater's.
_CARELESS = 1 / 3
# A small table gets the most sweeps, and a large one the fewest.
_FEWEST_SWEEPS, _MOST_SWEEPS, _WORK = 180, 600, 10_000_000


class Draws(NamedTuple):
    """The chain's draws and posterior means. Scores are positions on the scale, from 0 to 1."""

    item_scores: np.ndarray  # draws × items
    rater_scores: np.ndarray  # draws × raters
    spread: np.ndarray  # the standard deviation of what each rater would give to all the items
    consistency: np.ndarray
    careless: np.ndarray


def sample(panel: Panel, is_questionnaire: bool, random: np.random.Generator, pool: Pool) -> Draws:
    """Sample the posterior of the scores, and return the draws that follow the burn-in."""
    chain, rated = PanelChain(panel, random), panel.by_rater
    sweeps = int(np.clip(_WORK // len(rated.codes), _FEWEST_SWEEPS, _MOST_SWEEPS))
    burn_in = sweeps // 6
    positions = panel.edges.positions[rated.codes]
    habitual = np.array([panel.by_rater_sums(positions**power) for power in (1, 2)]) / rated.counts
    items = np.empty((sweeps - burn_in, len(chain.qualities)), np.float32)
    raters, profiles = np.empty((len(items), len(rated)), np.float32), np.zeros((3, len(rated)))
    with progress.task("Sampling", total=sweeps) as advance:
        for kept in range(-burn_in, len(items)):
            chain.sweep(pool)
            if kept >= 0:
                items[kept], raters[kept], *profile = figures(chain, habitual, is_questionnaire)
                profiles += profile
            advance()
    if not np.isfinite(items.sum() + profiles.sum()):
        raise FitError(
            "The sampler reached numbers that are not finite. Try another `random_state=`."
        )
    return Draws(items, raters, *profiles / len(items))


def figures(
    chain: PanelChain, habitual: np.ndarray, is_questionnaire: bool
) -> tuple[np.ndarray, ...]:
    """Return the fields of `Draws` for the chain's present state.

    `habitual` has the mean and the mean square of each rater's positions, which their lapses share.
    """
    panel, traits, qualities = chain.panel, chain.traits.values, chain.qualities
    counts, lapses = panel.by_rater.counts, LAPSE_RATES[chain.lapses]
    deviations = np.exp(traits[:, NOISE]) / np.sqrt(chain.precision)
    # In a questionnaire, differences between respondents' leniencies are signal too.
    signal = 1 / chain.quality_precision + is_questionnaire * chain.traits.covariance[0, 0]
    consistency = (1 - lapses) / np.sqrt(1 + deviations**2 / signal)
    middle = np.partition(consistency, len(counts) // 2)[len(counts) // 2]
    careless = consistency <= _CARELESS * middle
    votes = ~careless + 1e-6
    votes /= votes.sum()

    scores, moments = np.empty_like(qualities), np.empty((2, len(counts)))
    buffers = np.zeros((3, panel.edges.kinds[-1] + 1, _GRID), np.float32)
    raters = (
        traits[:, LENIENCY],
        1 / deviations,
        np.exp(traits[:, STRETCHES:]),
        votes * (1 - lapses),
    )
    rater_edges = np.empty_like(panel.edges.ends)
    _expect(
        *raters, panel.edges, qualities, panel.item_kinds, rater_edges, buffers, scores, moments
    )

    mean, square = moments + lapses * (habitual - moments)
    error = np.sqrt(abs(habitual[1] - habitual[0] ** 2) / counts)
    drawn = mean + lapses * error * chain.random.standard_normal(len(counts))
    scores += (votes * lapses) @ habitual[0]
    return scores, drawn, np.sqrt(abs(square - mean**2)), consistency, careless


@kernel
def _expect(
    leniencies: np.ndarray,
    sharpness: np.ndarray,
    stretches: np.ndarray,
    votes: np.ndarray,
    edges: Edges,
    qualities: np.ndarray,
    item_kinds: np.ndarray,
    rater_edges: np.ndarray,
    buffers: np.ndarray,
    scores: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Write the items' expected positions into `scores`, and the raters' into `moments`.

    Each is built from the position that an attentive rater is expected to give to an item. An
    item's score is the sum over the raters, weighted by their `votes`. A rater's `moments` are the
    mean and the mean square over the items. `sharpness` is 1 / the noise's deviation.
    """
    grid, shares, curves = buffers[0, 0], buffers[1], buffers[2]
    lowest = highest = qualities[0]
    for quality in qualities:
        lowest, highest = min(lowest, quality), max(highest, quality)
    step = (highest - lowest + np.float32(1e-3)) / np.float32(_GRID - 1.001)
    for point in range(_GRID):
        grid[point] = lowest + step * point
    for item, kind in enumerate(item_kinds):
        place = (qualities[item] - lowest) / step
        shares[kind, int(place)] += 1 - (place - int(place))
        shares[kind, int(place) + 1] += place - int(place)

    zero = full(load(grid, 0, LANES), 0)
    for rater in range(len(votes)):
        set_edges(edges, stretches[rater], rater_edges)
        sharp, vote = np.float32(sharpness[rater]), np.float32(votes[rater])
        mean = square = zero
        for at in range(0, _GRID, LANES):
            latents, reached = load(grid, at, LANES) + np.float32(leniencies[rater]), zero + 1
            for edge in range(len(rater_edges) - 1):
                kind, position = edges.kinds[edge], edges.positions[edge]
                if edges.ends[edge] > 0:
                    reached = zero + 1
                    continue
                is_top = edges.ends[edge + 1] > 0
                passed = zero if is_top else cdf((latents - rater_edges[edge + 1]) * sharp, zero)
                part, reached = (reached - passed) * position, passed
                store(curves, (kind, at), load(curves, (kind, at), LANES) + vote * part)
                part *= load(shares, (kind, at), LANES)
                mean += part
                square += part * position
        moments[0, rater] = total(mean) / len(qualities)
        moments[1, rater] = total(square) / len(qualities)

    for item, kind in enumerate(item_kinds):
        place = (qualities[item] - lowest) / step
        below, above = curves[kind, int(place)], curves[kind, int(place) + 1]
        scores[item] = below + (place - int(place)) * (above - below)
