"""Divide people into strata that share a regression: one for each group and band.

The user chooses the groups. Bands sort each group's people by how many missing answers their other
answers predict. Missingness that depends on those answers biases an estimate only if the relations
change along that same direction, so they are allowed to change along it (Little and An 2004).
"""

from typing import NamedTuple

import numpy as np

from mmmf.data.columns import BLANK, Column
from mmmf.solvers.gibbs.tables.answering import normal_scores
from mmmf.solvers.gibbs.tables.design import Design
from mmmf.solvers.gibbs.tables.regressions import Term

_MOST_BANDS = 5
# A group is split only while each part keeps this many people for each variable.
_PEOPLE_FOR_A_BAND = 15
# With this many answers for each weight, the prior counts for as much as they do.
_ANSWERS_FOR_A_WEIGHT = 10
# Bands are used if the regression of the number of missing answers has an F ratio above this.
_LEAST_F = 3.0
# A column with at most this share missing helps to predict the other columns' missing answers.
_ALMOST_COMPLETE = 0.02


class _Prior(NamedTuple):
    """The prior of one term. Its scales are squared, and in units of a residual's variance."""

    constant: float  # the scale of the constant's weight
    weights: float  # the widest scale of the others
    shape: float  # of its factors in the residuals' precisions


_SHARED = _Prior(constant=4.0, weights=1.0, shape=1.0)
_GROUPS = _Prior(constant=0.1, weights=0.05, shape=5.0)
_BANDS = _Prior(constant=0.01, weights=0.02, shape=5.0)


class Strata:
    """The division of a table's people into strata, and the priors of their differences."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._sizes = [len(column.values) for column in design.groups]
        self.n_groups = int(np.prod(self._sizes))
        room = design.n_people / self.n_groups / (design.n_main + len(design.owners))
        self.n_bands = int(np.clip(room // _PEOPLE_FOR_A_BAND, 1, _MOST_BANDS))
        groups = self._groups([column.codes.clip(0) for column in design.groups])
        self._bands = np.zeros(design.n_people, np.int32)
        if self.n_bands == 1 or (expected := _expected_gaps(design, groups)) is None:
            self.n_bands = 1
            return
        for group in np.unique(groups):
            in_group = expected[groups == group]
            limits = np.quantile(in_group, np.arange(1, self.n_bands) / self.n_bands)
            self._bands[groups == group] = limits.searchsorted(in_group)

    def __len__(self) -> int:
        return self.n_groups * self.n_bands

    def of_people(self, memberships: list[np.ndarray]) -> np.ndarray:
        """Return each person's stratum, given their codes in the columns of groups."""
        return self._groups(memberships) * self.n_bands + self._bands

    def terms(self) -> list[Term]:
        """Return the regressions' terms: the shared one, and those by which strata differ."""
        strata = np.arange(len(self))
        terms = [self._term(0 * strata, _SHARED)]
        if self.n_groups > 1:
            terms.append(self._term(strata // self.n_bands, _GROUPS))
        if self.n_bands > 1:
            terms.append(bands := self._term(strata, _BANDS))
            # A column that sets the bands must not also be predicted from them.
            setting = [_sets_bands(column) for column in self._design.owners]
            bands.scales[setting], bands.shapes[setting] = 0, 1e9
        return terms

    def _groups(self, memberships: list[np.ndarray]) -> np.ndarray:
        if not memberships:
            return np.zeros(self._design.n_people, np.int32)
        return np.ravel_multi_index(memberships, self._sizes)

    def _term(self, levels: np.ndarray, prior: _Prior) -> Term:
        """Return a term whose prior is as wide as the number of answers allows.

        With many answers for each weight the prior is flat, so that it biases nothing. With few
        it holds most weights near the factor model's, and its heavy tails let the others go.
        """
        design = self._design
        n_latents, n_variables = design.centre.shape
        n_answers = np.array([column.counts.sum() + 1 for column in design.owners]) / (
            levels.max() + 1
        )
        n_weights = design.n_main + np.arange(n_latents)
        by_latent = np.minimum(n_answers / (_ANSWERS_FOR_A_WEIGHT * n_weights) ** 2, prior.weights)
        scales = np.repeat(by_latent[:, None], n_variables, axis=1)
        scales[:, design.n_main : -n_latents] /= 4
        scales[:, 0] = prior.constant
        shapes = np.full(n_latents, prior.shape)
        # Nominal answers say little about the scales and correlations of their latents, so those
        # are fixed.
        for first, stop in design.answering.rivals:
            if stop - first > 1:
                scales[first:stop, -n_latents:][:, first:stop], shapes[first:stop] = 1e-8, 1000
        return Term(levels, scales * design.variances[:, None], shapes)


def _sets_bands(column: Column) -> bool:
    """Return whether an incomplete column is complete enough to help define the bands."""
    return column.kind == "ordered" and column.n_unknown <= _ALMOST_COMPLETE * len(column.codes)


def _expected_gaps(design: Design, groups: np.ndarray) -> np.ndarray | None:
    """Return each person's predicted number of missing answers, or None if it is unpredictable."""
    known = [column for column in design.drawn if _sets_bands(column)]
    indicators = groups == np.unique(groups)[1:, None]
    rows = np.vstack([design.predictors[: design.n_main], *map(normal_scores, known), indicators])
    gaps = np.sum([c.codes == BLANK for c in design.drawn if c not in known], axis=0, dtype=float)
    if len(rows) == 1 or not gaps.any():
        return None
    expected = np.linalg.lstsq(rows @ rows.T, rows @ gaps, rcond=1e-5)[0] @ rows
    explained, left = expected.var() / (len(rows) - 1), (gaps - expected).var() / len(gaps)
    return expected if explained > _LEAST_F * left else None
