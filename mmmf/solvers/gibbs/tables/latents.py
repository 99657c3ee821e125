"""The step that draws each incomplete column's latents and thresholds, given all the others.

People lie along the lanes of a vector, and those who share their regressions lie together.
"""

from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.compute.simd import LANES, full, load, maximum, minimum, sqrt, store, where
from mmmf.model.normal import FAR, interval, truncated
from mmmf.solvers.gibbs.conditionals import RowBuffers, opposite, padded_length
from mmmf.solvers.gibbs.item_thresholds import ItemGapBlock, draw_gaps
from mmmf.solvers.gibbs.tables.answering import Answering
from mmmf.solvers.gibbs.tables.clusters import ClusterBlock

_TILE = 4096  # people, whose sums stay in the nearest cache


class People(NamedTuple):
    """Arrays with a column for each person, and `LANES` spare columns."""

    variables: np.ndarray  # the predictors, and then the latents less their clusters' effects
    codes: np.ndarray  # for each latent, the person's answer to its column; negative for none
    clusters: np.ndarray  # for each column of clusters, the position of the person's effect
    precisions: np.ndarray  # one row: the person's factor in the precision of their residuals


@formula
def _combine(
    row: np.ndarray, variables: np.ndarray, start: int, stop: int, sums: np.ndarray
) -> None:
    """Set `sums` to row · variables for the people in [start, stop), four variables at a time."""
    for i in range(start, stop, LANES):
        store(sums, i, full(load(sums, i, LANES), 0))
    for k in range(0, len(row) - 3, 4):
        a, b, c, d = row[k], row[k + 1], row[k + 2], row[k + 3]
        for i in range(start, stop, LANES):
            ab = a * load(variables, (k, i), LANES) + b * load(variables, (k + 1, i), LANES)
            cd = c * load(variables, (k + 2, i), LANES) + d * load(variables, (k + 3, i), LANES)
            store(sums, i, load(sums, i, LANES) + ab + cd)
    for k in range(len(row) // 4 * 4, len(row)):
        for i in range(start, stop, LANES):
            store(sums, i, load(sums, i, LANES) + row[k] * load(variables, (k, i), LANES))


@formula
def _condition(
    latent: int, rows: np.ndarray, starts: np.ndarray, people: People, scratch: RowBuffers
) -> None:
    """Write the latent's conditional mean and precision into `scratch.scores` and `.weights`."""
    variables = people.variables
    itself = len(variables) - len(people.codes) + latent
    for stratum in range(len(rows)):
        row, stop = rows[stratum, latent], starts[stratum + 1]
        # The last vector of a stratum runs into the next stratum, which then writes over it.
        for start in range(starts[stratum], stop, _TILE):
            _combine(row, variables, start, min(start + _TILE, stop), scratch.scores)
        for i in range(starts[stratum], stop, LANES):
            step = load(scratch.scores, i, LANES) / row[itself]
            store(scratch.scores, i, load(variables, (itself, i), LANES) - step)
            store(scratch.weights, i, row[itself] * load(people.precisions, (0, i), LANES))


@formula
def _effect(latent: int, person: int, people: People, effects: np.ndarray) -> np.float32:
    """Return the sum of the effects of a person's clusters on one latent."""
    effect = np.float32(0)
    for column in range(len(people.clusters)):
        effect += effects[latent, people.clusters[column, person]]
    return effect


@formula
def _bound(
    latent: int,
    count: int,
    people: People,
    answering: Answering,
    effects: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Write into `bounds` the interval to which each person's answer confines the latent."""
    first, stop = answering.rivals[latent, 0], answering.rivals[latent, 1]
    codes, edges = people.codes[latent], answering.edges[answering.starts[latent] :]
    latents = people.variables[len(people.variables) - len(people.codes) :]
    for i in range(count):
        code, low, high = codes[i], np.float32(-FAR), np.float32(FAR)
        if code >= 0 and stop - first == 1:
            low, high = edges[np.uint32(code)], edges[np.uint32(code + 1)]
        elif code >= 0 and first + code != latent:  # the given name's latent is the largest
            high = latents[first + code, i] + _effect(first + code, i, people, effects)
        elif code >= 0:
            for rival in range(first, stop):
                if rival != latent:
                    low = max(low, latents[rival, i] + _effect(rival, i, people, effects))
        bounds[0, i], bounds[1, i] = low, high


@formula
def _draw_truncated(
    values: np.ndarray, uniforms: np.ndarray, length: int, scratch: RowBuffers
) -> None:
    """Draw the latents in `values` in place, from truncated normals with over-relaxation.

    Their distances from `scratch.scores` are written into `scratch.residuals`.
    """
    for i in range(0, length, LANES):
        mean, root = load(scratch.scores, i, LANES), sqrt(load(scratch.weights, i, LANES))
        shifted = mean + load(scratch.uniforms, i, LANES)
        low = (load(scratch.bounds, (0, 0, i), LANES) - shifted) * root
        high = (load(scratch.bounds, (0, 1, i), LANES) - shifted) * root
        store(scratch.bounds, (0, 0, i), low)
        store(scratch.bounds, (0, 1, i), high)
        store(scratch.residuals, i, (load(values, i, LANES) - mean) * root)
        below, mass, boost = interval(low, high)
        store(scratch.intervals, (0, 0, i), below)
        store(scratch.intervals, (0, 1, i), mass)
        store(scratch.intervals, (0, 2, i), boost)
    for i in range(0, length, LANES):
        low, high = load(scratch.bounds, (0, 0, i), LANES), load(scratch.bounds, (0, 1, i), LANES)
        below, mass = (
            load(scratch.intervals, (0, 0, i), LANES),
            load(scratch.intervals, (0, 1, i), LANES),
        )
        boost, old = load(scratch.intervals, (0, 2, i), LANES), load(scratch.residuals, i, LANES)
        uniform = opposite(old, low + high, (below, mass, boost), load(uniforms, i, LANES))
        draw = truncated(low, high, below, mass, boost, uniform)
        residual = draw / sqrt(load(scratch.weights, i, LANES))
        store(scratch.residuals, i, residual)
        store(values, i, load(scratch.scores, i, LANES) + residual)


@formula
def _draw_effects(
    latent: int, count: int, people: People, block: ClusterBlock, scratch: RowBuffers
) -> None:
    """Draw each cluster's effect into `block.effects`, and update `scratch.residuals` to match."""
    effects, weights, pulls = block.effects, block.sums[0], block.sums[1]
    for column, clusters in enumerate(people.clusters):
        prior = block.precisions[column, latent]
        for cluster in range(block.starts[column], block.starts[column + 1]):
            weights[cluster], pulls[cluster] = prior[latent], 0
            for other in range(len(effects)):
                pulls[cluster] -= prior[other] * effects[other, cluster]
        for i in range(count):
            weights[clusters[i]] += scratch.weights[i]
            pulls[clusters[i]] += scratch.weights[i] * scratch.residuals[i]
        for cluster in range(block.starts[column], block.starts[column + 1]):
            noise = block.normals[latent, cluster] * np.sqrt(weights[cluster])
            pulls[cluster] = (pulls[cluster] + noise) / weights[cluster]
            effects[latent, cluster] += pulls[cluster]
        for i in range(count):
            scratch.residuals[i] -= pulls[clusters[i]]


@formula
def _threshold_at(place: float, gaps: np.ndarray, centres: np.ndarray) -> float:
    """Return the threshold at a `place` among the gaps: m + f is a share f up gap m."""
    threshold = 0.0
    for gap in range(len(gaps)):
        threshold += gaps[gap] * (min(max(place - gap, 0), 1) - centres[gap])
    return threshold


@formula
def _locate(
    values: np.ndarray, gaps: np.ndarray, centres: np.ndarray, length: int, scratch: RowBuffers
) -> None:
    """Write each latent's place among the threshold gaps into `scratch.fractions`."""
    lowest = np.float32(_threshold_at(0.0, gaps, centres))
    for i in range(0, length, LANES):
        rest = load(values, i, LANES) + load(scratch.uniforms, i, LANES) - lowest
        place = full(rest, 0)
        for gap in gaps:
            if gap > 0:
                place += minimum(maximum(rest * (np.float32(1) / gap), 0), 1)
                rest -= gap
        store(scratch.fractions, i, place)


@kernel
def draw_columns(
    rows: np.ndarray,
    starts: np.ndarray,
    people: People,
    answering: Answering,
    gaps: ItemGapBlock,
    clusters: ClusterBlock,
    uniforms: np.ndarray,
    scratch: RowBuffers,
) -> None:
    """Draw each latent in turn, and with it its thresholds and its clusters' effects.

    The draws are written into `people.variables`, `gaps`, `answering.edges` and `clusters.effects`.
    `rows` is strata × latents × variables: the latents' rows of each stratum's precision matrix.
    `starts` says where each stratum's people start.
    """
    count, length = starts[-1], padded_length(starts[-1])
    for latent, codes in enumerate(people.codes):
        values = people.variables[len(people.variables) - len(people.codes) + latent]
        _condition(latent, rows, starts, people, scratch)
        _bound(latent, count, people, answering, clusters.effects, scratch.bounds[0])
        for i in range(count, length):
            scratch.bounds[0, 0, i], scratch.bounds[0, 1, i], scratch.weights[i] = -1, 1, 1
        if len(people.clusters):
            for i in range(count):
                scratch.uniforms[i] = _effect(latent, i, people, clusters.effects)
        _draw_truncated(values, uniforms[latent], length, scratch)

        # The latents of missing answers play no part in what follows, and stay where they are.
        for i in range(length):
            scratch.weights[i] *= np.float32(codes[i] >= 0)
        for i in range(0, length, LANES):
            store(scratch.bounds, (1, 0, i), load(scratch.scores, i, LANES))
        _locate(values, gaps.gaps[latent], gaps.centres[latent], length, scratch)
        draw_gaps(gaps, latent, 1.0, length, scratch)
        for edge in range(answering.starts[latent] + 1, answering.starts[latent + 1] - 1):
            place = answering.places[edge]
            answering.edges[edge] = _threshold_at(place, gaps.gaps[latent], gaps.centres[latent])
        _draw_effects(latent, count, people, clusters, scratch)
        for i in range(0, length, LANES):
            moved = load(scratch.bounds, (1, 0, i), LANES) + load(scratch.residuals, i, LANES)
            is_given = load(scratch.weights, i, LANES) > 0
            store(values, i, where(is_given, moved, load(values, i, LANES)))


@kernel
def read_answers(
    people: People,
    answering: Answering,
    effects: np.ndarray,
    shifts: np.ndarray,
    rows: np.ndarray,
    answers: np.ndarray,
) -> None:
    """Write every person's answers into `answers`, at their table `rows`.

    A missing answer is the one that its latents imply. A nominal column's answers are written in
    the row of its last latent.
    """
    latents = people.variables[len(people.variables) - len(people.codes) :]
    for latent, codes in enumerate(people.codes):
        first, stop = answering.rivals[latent, 0], answering.rivals[latent, 1]
        edges = answering.edges[answering.starts[latent] + 1 : answering.starts[latent + 1] - 1]
        for i in range(len(rows) if latent + 1 == stop else 0):
            code, largest = codes[i], -FAR
            for rival in range(first, stop if code < 0 else 0):
                value = latents[rival, i] + _effect(rival, i, people, effects) + shifts[rival]
                if value > largest:
                    code, largest = rival - first + np.searchsorted(edges, value), value
            answers[latent, rows[i]] = code
