"""The Markov chain behind the scores: an ordered probit in which raters may lapse.

    latent = the item's quality + the rater's leniency + the rater's noise
    chance of a level = (1 − lapse) · P(the latent lies between the rater's edges) + lapse · habit

A rater's *traits* are their leniency, the log of their noise's deviation, and the logs of their
stretches. The traits are normal with a learned mean and covariance, as users' log gaps are in the
Bayesian model, and they take the same Metropolis step.
"""

from typing import NamedTuple

import numpy as np

from mmmf.compute.kernels import formula, kernel
from mmmf.compute.simd import LANES, Vector, exp, full, load, log, store, total, where
from mmmf.compute.threads import Pool
from mmmf.data.shares import histograms
from mmmf.solvers.gibbs.blocks import map_blocks
from mmmf.solvers.gibbs.conditionals import (
    RowBuffers,
    draw_latents,
    likelihood,
    padded_length,
    relaxed,
)
from mmmf.solvers.gibbs.log_gaps import GapBlock, LogGaps, move, propose
from mmmf.solvers.gibbs.priors import Gamma, Priors
from mmmf.solvers.gibbs.user_thresholds import BORROWED
from mmmf.solvers.scores.panel import Edges, Panel

LENIENCY, NOISE, STRETCHES = 0, 1, 2  # the columns of the traits

# The lapse rates that a rater can have, and the Dirichlet prior of how common each is.
LAPSE_RATES = np.array([0, 0.15, 0.5, 1], np.float32)
LAPSE_PRIOR = np.array([12, 0.6, 0.3, 0.8])
QUALITY_PRECISION, NOISE_PRECISION = Gamma(1, 0.3), Gamma(1, 0.1)
# The variances expected of a rater's leniency, their noise, each stretch, all their stretches
# together, and their noise and stretches together, which is how little they discriminate.
_VARIANCES = 0.3, 0.05, 0.06, 0.04, 0.05
_FREEDOM = 4  # how many raters those expectations count for
# The traits move slowly, and on a small table their prior costs more than the rest of a sweep.
_PRIORS_EVERY = 4
_JITTER = 0.15


class _Raters(NamedTuple):
    """A block of consecutive raters: their ratings, lapse rates and random numbers."""

    starts: np.ndarray
    others: np.ndarray
    codes: np.ndarray
    habits: np.ndarray
    evidence: np.ndarray  # the log-likelihood of the rater's ratings if they are all lapses
    lapses: np.ndarray  # places in `LAPSE_RATES`
    bars: np.ndarray  # for each rate, the log of its prior chance plus a Gumbel number
    normals: np.ndarray
    uniforms: np.ndarray  # one for each rating


class PanelChain:
    """The state of the chain, and one sweep of it."""

    def __init__(self, panel: Panel, random: np.random.Generator) -> None:
        rated = panel.by_rater
        self.panel, self.random, self.sweeps = panel, random, 0
        self._buffers: dict[int, RowBuffers] = {}

        raters = np.arange(len(rated), dtype=np.int32).repeat(rated.counts)
        given = histograms(raters, rated.codes.view(np.int32), (len(rated), len(panel.stretched)))
        used = given @ panel.stretched
        usage = used.sum(axis=0) / len(raters)
        variances = np.diag([*_VARIANCES[:2], *np.full(len(usage), _VARIANCES[2])])
        variances[STRETCHES:, STRETCHES:] += _VARIANCES[3]
        variances[NOISE:, NOISE:] += _VARIANCES[4]
        self.priors = Priors(gap_scatter=(_FREEDOM - 1) * variances, gap_freedom=_FREEDOM)

        # Each rater starts near their own ratings. One who starts far off may seem careless.
        self.qualities, leniencies, noise = _first_fit(panel)
        self.precision, self.quality_precision = 1 / noise, 1.0
        stretches = (used / usage + BORROWED) / (rated.counts + BORROWED)[:, None]
        traits = np.column_stack([leniencies, 0 * leniencies, np.log(stretches)])
        traits += _JITTER * random.standard_normal(traits.shape)

        # A rater who always gives one level starts as careless. The chain is slow to find that.
        is_constant = (given.max(axis=1) == rated.counts) & (rated.counts > 4)
        self.lapses, traits[is_constant] = is_constant * (len(LAPSE_RATES) - 1), 0
        mean = np.zeros(len(variances))
        self.traits = LogGaps(traits, np.r_[1, 1, usage], mean, variances)

    def sweep(self, pool: Pool) -> None:
        """Draw the raters and their latents, then the items, and now and then the priors."""
        panel, rated, traits, random = self.panel, self.panel.by_rater, self.traits, self.random
        if self.sweeps % _PRIORS_EVERY == 0:
            self._draw_priors()

        def draw_block(start: int, stop: int, stream: np.random.Generator) -> np.ndarray:
            rows, starts = slice(start, stop), rated.starts[start : stop + 1]
            if start not in self._buffers:
                self._buffers[start] = RowBuffers.of(rated.counts[rows].max(), 0, 0)
            raters = _Raters(
                starts,
                rated.others,
                rated.codes,
                panel.habits,
                panel.evidence[rows],
                self.lapses[rows],
                stream.gumbel(size=(stop - start, len(LAPSE_RATES))) + self._log_shares,
                stream.standard_normal(stop - start),
                stream.random(starts[-1] - starts[0] + LANES, np.float32),
            )
            sums, edges = np.zeros((len(self.qualities) + 1, 2)), np.empty_like(panel.edges.ends)
            state = self.qualities, np.float32(self.precision), self._coupling
            block = traits.block(rows, self._step, stream)
            _draw_raters(raters, block, panel.edges, *state, edges, sums, self._buffers[start])
            return sums

        sums = sum(map_blocks(draw_block, rated, random, pool), np.zeros(1))
        self._draw_items(*sums[:-1].T, *sums[-1])
        self.sweeps += 1

    def _draw_priors(self) -> None:
        """Draw the traits' mean and covariance, and how common each lapse rate is."""
        traits, random = self.traits, self.random
        traits.draw_prior(self.panel.by_rater.counts > 0, self.priors, random)
        self._step, self._coupling = traits.step(), np.linalg.inv(traits.covariance)[LENIENCY]
        # Gamma numbers are proportional to a Dirichlet vector, and only their ratios matter.
        counts = np.bincount(self.lapses, minlength=len(LAPSE_RATES))
        self._log_shares = np.log(random.standard_gamma(LAPSE_PRIOR + counts) + 1e-300)

    def _draw_items(
        self, weights: np.ndarray, pulls: np.ndarray, count: int, squares: float
    ) -> None:
        """Draw the shared noise precision, the qualities' mean and precision, and the qualities."""
        random, qualities = self.random, self.qualities
        self.precision = NOISE_PRECISION.given(count, np.array([squares]), random)[0]
        deviation = (len(qualities) * self.quality_precision) ** -0.5
        apart = qualities - random.normal(qualities.mean(), deviation)
        prior = QUALITY_PRECISION.given(len(apart), np.array([apart @ apart]), random)[0]
        variances = 1 / (prior + self.precision * weights)
        steps = variances * (self.precision * pulls - prior * apart)
        qualities += relaxed(steps, variances, random.standard_normal(len(apart)))  # type: ignore[arg-type]
        self.quality_precision = prior


def _first_fit(panel: Panel) -> tuple[np.ndarray, np.ndarray, float]:
    """Return rough qualities, leniencies and the noise's variance, from the levels' middles."""
    rated, bounds = panel.by_rater, panel.edges.ends + panel.edges.weights.sum(axis=0)
    low, high = bounds[:-1], bounds[1:]
    middles = np.maximum(low, np.minimum(high, 0) - 1) + np.minimum(high, np.maximum(low, 0) + 1)
    latents = middles[rated.codes] / 2
    qualities = np.bincount(rated.others, latents) / (np.bincount(rated.others) + 1)
    residuals = latents - qualities[rated.others]
    leniencies = panel.by_rater_sums(residuals) / (rated.counts + 2)
    noise = np.var(residuals - leniencies.repeat(rated.counts)) + 0.2
    return qualities.astype(np.float32), leniencies, noise


@formula
def set_edges(edges: Edges, stretches: np.ndarray, result: np.ndarray) -> None:
    """Write into `result` the edges of a rater who has these stretches."""
    for edge in range(len(result)):
        result[edge] = edges.ends[edge]
    for which in range(len(edges.weights)):
        for edge in range(len(result)):
            result[edge] += stretches[which] * edges.weights[which, edge]


@formula
def _attentive(which: int, rate: float, i: int, scratch: RowBuffers) -> Vector:
    """Return the probability of not lapsing and giving each rating. Call `likelihood` first."""
    mass = load(scratch.intervals, (which, 1, i), LANES)
    return (np.float32(1) - rate) * mass * exp(-load(scratch.intervals, (which, 2, i), LANES))


@formula
def _mixed(which: int, rate: float, habits: np.ndarray, length: int, scratch: RowBuffers) -> float:
    """Return the log-likelihood of a rater's ratings under a lapse rate above 0."""
    result = full(load(habits, 0, LANES), 0)
    for i in range(0, length, LANES):
        chance = _attentive(which, rate, i, scratch) + rate * load(habits, i, LANES)
        result += where(load(scratch.weights, i, LANES) > 0, log(chance), 0)
    return total(result)


@formula
def _drop_lapses(
    which: int,
    rate: float,
    habits: np.ndarray,
    uniforms: np.ndarray,
    length: int,
    scratch: RowBuffers,
) -> None:
    """Draw which ratings were lapses, and set their `scratch.weights` to 0.

    Each other rating gets a uniform number in `scratch.uniforms`, from which to draw its latent.
    """
    for i in range(0, length, LANES):
        attentive = _attentive(which, rate, i, scratch)
        uniform = load(uniforms, i, LANES)
        if rate > 0:
            uniform *= 1 + rate * load(habits, i, LANES) / (attentive + 1e-30)
        store(scratch.weights, i, where(uniform < 1, load(scratch.weights, i, LANES), 0))
        store(scratch.uniforms, i, where(uniform < 1, uniform, 0))


@kernel
def _draw_raters(
    raters: _Raters,
    traits: GapBlock,
    edges: Edges,
    qualities: np.ndarray,
    shared: float,
    coupling: np.ndarray,
    rater_edges: np.ndarray,
    sums: np.ndarray,
    scratch: RowBuffers,
) -> None:
    """Draw each rater's traits, lapse rate, lapses and latents, and then their leniency again.

    The draws are written into `traits.log_gaps` and `raters.lapses`. Each item's row of `sums`
    gains the weights of its latents and their weighted residuals. The last row gains the number of
    latents and their weighted squares.

    `shared` is the precision of a typical rater's noise, and `coupling` is leniency's row of the
    traits' precision matrix.
    """
    for row in range(len(raters.lapses)):
        first, stop = raters.starts[row], raters.starts[row + 1]
        items, codes = raters.others[first:stop], raters.codes[first:stop]
        habits = raters.habits[first:]
        rater_traits, length, lapse = (
            traits.log_gaps[row],
            padded_length(len(items)),
            raters.lapses[row],
        )
        for i in range(len(items)):
            scratch.scores[i], scratch.weights[i] = qualities[np.uint32(items[i])], 1
        for i in range(len(items), length):
            scratch.scores[i] = scratch.weights[i] = 0
            for which in range(2):
                scratch.bounds[which, 0, i] = scratch.bounds[which, 1, i] = 0

        propose(traits, row, int(len(items) * (1 - LAPSE_RATES[lapse])))
        gain = current = proposed = 0.0
        for which in range(2):
            set_edges(edges, traits.gaps[which, STRETCHES:], rater_edges)
            leniency = np.float32(rater_traits[LENIENCY] + which * traits.steps[1, LENIENCY])
            for i, code in enumerate(codes):
                scratch.bounds[which, 0, i] = rater_edges[code] - leniency
                scratch.bounds[which, 1, i] = rater_edges[code + np.uint32(1)] - leniency
            current = proposed
            proposed = likelihood(which, shared / traits.gaps[which, NOISE] ** 2, length, scratch)
            mixed = (
                _mixed(which, LAPSE_RATES[lapse], habits, length, scratch) if lapse else proposed
            )
            gain = mixed - gain
        accepted = int(gain > traits.bars[row])
        move(traits, row, accepted)

        lapse, best = 0, raters.bars[row, 0] + (proposed if accepted else current)
        for other in range(1, len(LAPSE_RATES)):
            rate, bar = LAPSE_RATES[other], raters.bars[row, other]
            bar += (
                _mixed(accepted, rate, habits, length, scratch)
                if rate < 1
                else raters.evidence[row]
            )
            if bar > best:
                lapse, best = other, bar
        raters.lapses[row] = lapse
        uniforms = raters.uniforms[first - raters.starts[0] :]
        _drop_lapses(accepted, LAPSE_RATES[lapse], habits, uniforms, length, scratch)
        weight = np.float32(1) / traits.gaps[accepted, NOISE] ** 2
        draw_latents(accepted, shared * weight, scratch.uniforms, length, scratch)

        count = pull = squares = np.float32(0)
        for i in range(length):
            count += scratch.weights[i]
            pull += scratch.residuals[i]
        pull *= shared * weight
        for trait in range(len(rater_traits)):
            pull += np.float32(coupling[trait] * (traits.step.mean[trait] - rater_traits[trait]))
        variance = 1 / (coupling[LENIENCY] + shared * weight * count)
        change = np.float32(relaxed(variance * pull, variance, raters.normals[row]))
        rater_traits[LENIENCY] += change
        for i in range(len(items)):
            counted, residual = weight * scratch.weights[i], scratch.residuals[i] - change
            sums[np.uint32(items[i]), 0] += counted
            sums[np.uint32(items[i]), 1] += counted * residual
            squares += counted * residual * residual
        sums[-1, 0] += count
        sums[-1, 1] += squares
