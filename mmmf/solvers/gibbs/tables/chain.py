"""The state of a chain over a table, and one sweep of it."""

from collections.abc import Mapping
from itertools import pairwise
from math import lgamma, log

import numpy as np

from mmmf.compute.simd import LANES
from mmmf.data.columns import Column
from mmmf.errors import FitError
from mmmf.solvers.gibbs.conditionals import RowBuffers
from mmmf.solvers.gibbs.item_thresholds import ItemGapBlock
from mmmf.solvers.gibbs.priors import QUESTIONNAIRE, Gamma
from mmmf.solvers.gibbs.tables.clusters import ClusterEffects, draw_memberships
from mmmf.solvers.gibbs.tables.design import Design
from mmmf.solvers.gibbs.tables.latents import People, draw_columns, read_answers
from mmmf.solvers.gibbs.tables.regressions import Regressions
from mmmf.solvers.gibbs.tables.strata import Strata

# Each person's factor in their residuals' precision is gamma, which makes those a Student's t.
_FREEDOM_PRIOR, _LEAST_FREEDOM = Gamma(2, 0.1), 3.0


class TableChain:
    """One chain over a table. People are sorted by stratum; `_rows` has their table rows."""

    def __init__(self, design: Design, strata: Strata, random: np.random.Generator) -> None:
        self._design, self._strata, self._random = design, strata, random
        first, n_people = design.answering, design.n_people
        self._answering = first._replace(edges=first.edges.copy(), gaps=first.gaps.copy())
        # Each gap has a gamma prior, whose mean is that of its latent's gaps at the start.
        rates = QUESTIONNAIRE.item_gap_shape * (first.gaps > 0).sum(1) / (first.gaps.sum(1) + 1e-9)
        state = self._answering.gaps, first.centres, (first.gaps > 0).astype(np.int32) - 1
        self._gaps = state, first.counts.astype(float), rates
        self._regressions = Regressions(design.centre, design.variances, strata.terms())
        self._clusters = ClusterEffects(design.clusters, len(design.owners))
        self._memberships = {
            column: np.where(column.codes < 0, column.counts.argmax(), column.codes)
            for column in design.groups + design.clusters
        }
        arrays = (
            np.vstack([design.predictors, design.latents]),
            np.array([column.codes for column in design.owners], np.int32),
            self._cluster_positions(),
            np.ones((1, n_people), np.float32),
        )
        self._people = People(
            *(np.pad(a, [(0, 0), (0, LANES)], constant_values=-1) for a in arrays)
        )
        self._rows, self._freedom, self.sweeps = np.arange(n_people), 20.0, 0
        self._scratch = RowBuffers.of(n_people + LANES, 0, 1)
        self._scratch.gap_columns[:] = 1  # nobody stretches the thresholds
        self._sort()

    def sweep(self) -> None:
        """Draw every parameter once. People's precisions and memberships move every other sweep."""
        random, whiteners = self._random, self._regressions.whiteners()
        draw_columns(
            whiteners[..., -len(self._design.owners) :].swapaxes(1, 2) @ whiteners,
            self._starts,
            self._people,
            self._answering,
            ItemGapBlock.of(*self._gaps, QUESTIONNAIRE, random),
            self._clusters.block(random),
            random.random(self._people.codes.shape, np.float32),
            self._scratch,
        )
        self._clusters.draw_prior(random)
        if self.sweeps % 2:
            self._draw_precisions(whiteners)
            self._draw_memberships()
        weighted = self._people.variables * np.sqrt(abs(self._people.precisions))
        parts = (weighted[:, start:stop] for start, stop in pairwise(self._starts))
        grams = np.array([part @ part.T for part in parts], float)
        if not np.isfinite(grams.sum()):
            raise FitError(
                "The sampler reached numbers that are not finite. Try another `random_state=`."
            )
        self._regressions.draw(grams, np.diff(self._starts), random)
        self.sweeps += 1

    def answers(self, delta: Mapping[str, float]) -> dict[Column, np.ndarray]:
        """Return everybody's codes, given or imputed, in each column that has unknown ones.

        `delta` shifts the latents of missing answers in the named columns, in standard deviations.
        """
        design = self._design
        shifts = np.array([delta.get(column.name, 0) for column in design.owners], np.float32)
        if shifts.any():
            shifts *= self._variables()[-len(shifts) :].std(axis=1)
        codes = np.empty((len(design.owners), design.n_people), np.int32)
        read_answers(
            self._people, self._answering, self._clusters.effects, shifts, self._rows, codes
        )
        return dict(zip(design.owners, codes, strict=True)) | self._memberships

    def _draw_precisions(self, whiteners: np.ndarray) -> None:
        """Draw the degrees of freedom of the Student's t residuals, and each person's precision.

        A person whose residuals are large gets a low precision, and so counts for less.
        """
        n_latents, squares = whiteners.shape[1], np.empty(len(self._rows), np.float32)
        for whitener, (start, stop) in zip(whiteners, pairwise(self._starts), strict=True):
            residuals = whitener @ self._people.variables[:, start:stop]
            squares[start:stop] = np.einsum("ji,ji->i", residuals, residuals)
        self._freedom = freedom = _draw_freedom(self._freedom, squares, n_latents, self._random)
        gammas = self._random.standard_gamma((freedom + n_latents) / 2, len(squares), np.float32)
        self._people.precisions[0, :-LANES] = 2 * gammas / (freedom + squares)

    def _draw_memberships(self) -> None:
        """Draw the groups and clusters that are missing. A person's latents stay as they are."""
        if not (unknown := [column for column in self._memberships if column.n_unknown]):
            return
        variables, n_latents = self._variables(), len(self._design.owners)
        in_order = np.empty_like(variables)
        in_order[:, self._rows] = variables
        for column in unknown:
            self._memberships[column] = column.codes.astype(int)
            self._memberships[column][column.codes < 0] = draw_memberships(
                column, in_order, self._random
            )
        self._people.clusters[:, :-LANES] = self._cluster_positions()[:, self._rows]
        self._people.variables[-n_latents:, :-LANES] = variables[-n_latents:] - self._effects()
        self._sort()

    def _variables(self) -> np.ndarray:
        """Return the main predictors, and then the latents with their clusters' effects."""
        variables, design = self._people.variables[:, :-LANES], self._design
        latents = variables[-len(design.owners) :] + self._effects()
        return np.vstack([variables[1 : design.n_main], latents])

    def _effects(self) -> np.ndarray | int:
        return sum(self._clusters.effects[:, column[:-LANES]] for column in self._people.clusters)

    def _cluster_positions(self) -> np.ndarray:
        codes = np.array([self._memberships[column] for column in self._design.clusters], np.int32)
        return codes.reshape(-1, self._design.n_people) + self._clusters.starts[:-1, None]

    def _sort(self) -> None:
        """Sort the people by stratum, and record where each stratum starts."""
        groups = [self._memberships[column] for column in self._design.groups]
        strata = self._strata.of_people(groups)[self._rows].astype(np.int16)
        self._starts = np.append(0, np.bincount(strata, minlength=len(self._strata)).cumsum())
        order = np.argsort(strata, kind="stable")
        self._rows = self._rows[order]
        order = np.append(order, len(order) + np.arange(LANES))
        self._people = People(*(array.take(order, axis=1) for array in self._people))


def _draw_freedom(
    old: float, squares: np.ndarray, n_latents: int, random: np.random.Generator
) -> float:
    """Take a Metropolis step in the log of the residuals' degrees of freedom."""

    def log_density(freedom: float) -> float:
        constant = lgamma((freedom + n_latents) / 2) - lgamma(freedom / 2)
        constant -= n_latents / 2 * log(freedom)
        prior = _FREEDOM_PRIOR.shape * log(freedom) - _FREEDOM_PRIOR.rate * freedom
        logs = np.log(1 + squares / freedom).sum(dtype=float)
        return len(squares) * constant - (freedom + n_latents) / 2 * logs + prior

    new = old * float(np.exp(0.3 * random.standard_normal()))
    gain = log_density(new) - log_density(old)
    return new if new > _LEAST_FREEDOM and gain > -random.exponential() else old
