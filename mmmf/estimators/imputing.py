"""Filling the gaps of a wide table as it came, with best guesses or with draws.

`mmmf fill`, `OrdinalImputer` and `BayesianMMMF.fill` all get their tables here. A questionnaire's
are drawn by an `Imputation`, and any other table's from the fitted model alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from mmmf import progress
from mmmf.data.cells import listed, shown
from mmmf.data.columns import BLANK, MOST_COLUMNS, Column, is_table
from mmmf.data.pairs import Cells
from mmmf.errors import InputError, warn_about
from mmmf.estimators.checks import seed_of
from mmmf.estimators.state import model_of
from mmmf.io import Wide
from mmmf.model.fitted import Model
from mmmf.model.posterior import Posterior
from mmmf.model.prediction import PairFunction, labelled
from mmmf.model.psychometrics import factor_loadings

if TYPE_CHECKING:
    from mmmf.solvers.gibbs.tables.imputing import Sampler

MOST_GROUPS, MOST_DELTA = 100, 10
_TALLIED = 200  # sweeps, over which the names drawn for a gap are counted
_MANY_GAPS = 10  # in one column and one group


@dataclass(frozen=True)
class Imputation:
    """A fitted `BayesianMMMF` with item thresholds, and the columns that it is to complete."""

    estimator: Any
    columns: Sequence[Column]

    @classmethod
    def of_ratings(cls, estimator: Any) -> Self | None:
        """Return the imputation of a model's own ratings, or None if they are no questionnaire."""
        model = model_of(estimator)
        if not isinstance(model, Posterior) or not model.by_item:
            return None
        ratings = model.training("Drawing tables")
        if model.selection or model.temporal_bias or not is_table(*ratings.shape, len(ratings)):
            return None
        columns = rating_columns(model, len(model.users))
        if not all(column.counts.any() for column in columns):  # an item has only features
            return None
        features = (
            np.unique(f, return_inverse=True) for f in model.user.side.stated(model.users).T
        )
        return cls(estimator, columns + [Column("", "ordered", *each) for each in features])

    def tables(self, wide: Wide, draws: int, delta: Mapping[str, float]) -> Iterator[Any]:
        """Yield drawn tables. The people of `wide` are the first of those in `columns`."""
        _warn_of_unasked_groups(self.columns)
        return map(wide.completed, islice(self._draws(delta, len(wide.columns[0].codes)), draws))

    def levels(self) -> Iterator[PairFunction]:
        """Yield for each draw a function that gives the levels of the model's pairs."""
        model = model_of(self.estimator)
        # Each scale's levels, as positions in the whole scale.
        offered = np.argsort(model.scale.places < 0, axis=1, kind="stable").astype(np.uint8)

        def levels(places: np.ndarray, seed: int, cells: Cells) -> np.ndarray:
            # Someone of whom nothing is known answers as anyone does.
            anyone = np.random.default_rng(seed).integers(len(model.users), size=len(cells))
            rows = np.where(cells.rows < 0, anyone, cells.rows)
            return offered[model.item_kinds[cells.columns], places[cells.columns, rows]]

        for number, drawn in enumerate(self._draws({}, len(model.users))):
            yield partial(levels, np.array(drawn), number)

    def name_chances(self, wide: Wide) -> list[np.ndarray]:
        """Return people × names for each nominal column of `wide`: how often each was drawn."""
        first = len(wide.questions)
        nominal = wide.columns[first:]
        if not any((own.codes == BLANK).any() for own in nominal):
            return [np.eye(len(own.values) + 2)[own.codes, :-2] for own in nominal]
        tallies = [np.zeros((len(own.codes), len(own.values))) for own in nominal]
        people = np.arange(len(nominal[0].codes))
        for drawn in islice(self._draws({}, len(people), spacing=1), _TALLIED):
            for tally, codes in zip(tallies, drawn[first:], strict=True):
                tally[people, codes] += 1
        return [tally / _TALLIED for tally in tallies]

    def diagnostics(self) -> pd.DataFrame:
        """Return each named column's R-hat and effective sample size, or NaN for too few gaps."""
        found = self.sampler().diagnostics
        return found[found.index != ""].rename_axis("question")

    def _draws(
        self, delta: Mapping[str, float], n_people: int, spacing: int | None = None
    ) -> Iterator[list[np.ndarray]]:
        sampler = self.sampler()
        sampler.warn_if_unsettled()
        return ([codes[:n_people] for codes in drawn] for drawn in sampler.draws(delta, spacing))

    def sampler(self) -> "Sampler":
        """Return chains over the columns that have been run in, and are ready to draw."""
        from mmmf.solvers.gibbs.tables.imputing import Sampler

        estimator, model = self.estimator, model_of(self.estimator)
        loadings = pd.DataFrame(factor_loadings(model), model.items.index.astype(str))  # type: ignore[arg-type]
        names = [own.name for own in self.columns]
        random = np.random.default_rng([seed_of(estimator.random_state), 0])
        with progress.shown(estimator.verbose):
            return Sampler(
                self.columns,
                loadings[~loadings.index.duplicated()].reindex(names, fill_value=0).to_numpy(),
                estimator.chains or 2,
                estimator.max_iter,
                random,
                estimator.n_jobs,
            )


def rating_columns(model: Model, n_people: int) -> list[Column]:
    """Return a column of training ratings for each item. People beyond the model's have gaps."""
    ratings, kinds = model.training("Drawing tables"), model.item_kinds
    codes = np.full((len(model.items), n_people), BLANK, np.int16)
    codes[ratings.columns, ratings.rows] = model.scale.places[kinds[ratings.columns], ratings.codes]
    return [
        Column(str(item), "ordered", model.scale.scales[kind].values, answers)
        for item, kind, answers in zip(model.items.index, kinds[:-1], codes, strict=True)
    ]


def filled_wide(
    wide: Wide,
    model: Model,
    levels: PairFunction,
    n_jobs: int | None,
    names: Sequence[np.ndarray] = (),
) -> Any:
    """Return the table with what `levels` says in its holes, and with `names` as in `Wide.filled`.

    A quantity gets its median, wherever in its band that lies.
    """
    cells = Cells.of_pairs(wide.blanks, model, n_jobs)
    predicted = cells.map(levels, n_jobs)
    if predicted.dtype.kind == "f":
        return wide.filled_with_means(predicted, names)

    def median_share(some: Cells) -> np.ndarray:
        chances = model.probabilities(some)
        at = np.arange(len(some)), model.levels_given(some, chances)
        return (1 - (chances.cumsum(axis=1)[at] - 0.5) / chances[at]).clip(0, 0.999)

    shares = np.full(len(cells), 0.5)
    is_banded = np.repeat([bool(own.bands) for own in wide.questions], wide.holes.sum(axis=1))
    if is_banded.any():
        shares[is_banded] = cells.take(is_banded).map(median_share, n_jobs)
    return wide.filled(labelled(model, predicted), shares, names)


def drawn_wide(wide: Wide, estimator: Any, draws: int) -> Iterator[Any]:
    """Yield tables drawn from a fitted `BayesianMMMF` alone, without an `Imputation`.

    A quantity gets the value of anyone in its band.
    """
    model, n_jobs = model_of(estimator), estimator.n_jobs
    cells = Cells.of_pairs(wide.blanks, model, n_jobs)
    random = np.random.default_rng(seed_of(estimator.random_state))
    for levels in estimator._draws(draws):
        yield wide.filled(labelled(model, cells.map(levels, n_jobs)), random.random(len(cells)))


def check_table(wide: Wide, delta: Any = None) -> dict[str, float]:
    """Refuse groups and shifts that the table cannot have. Return `delta` by columns' names."""
    if len(wide.columns) > MOST_COLUMNS:
        raise InputError(
            f"The table has {len(wide.columns):,} columns, and {MOST_COLUMNS:,} can be imputed"
            " together. Choose some with `items=`."
        )
    groups = [own for own in wide.columns if own.kind == "groups"]
    if (count := np.prod([len(own.values) for own in groups], dtype=float)) > MOST_GROUPS:
        raise InputError(
            f"`by=` makes {count:,.0f} groups out of {listed(own.name for own in groups)}, and may"
            f" make {MOST_GROUPS}. Name a column of clusters, such as schools, in `nominal=`."
            " Cut a quantity, such as age, into a few ranges first."
        )
    if not isinstance(delta := {} if delta is None else delta, Mapping):
        raise InputError('`delta=` maps columns to shifts, as in {"income": -0.5}.')
    kinds = {own.name: own.kind for own in wide.columns}
    for name, shift in delta.items():
        if kinds.get(str(name)) != "ordered":
            ordered = listed(own for own, kind in kinds.items() if kind == "ordered")
            problem = "but no column of that name is filled"
            if str(name) in kinds:
                problem = "whose values have no order"
            raise InputError(f"`delta=` names {shown(name)}, {problem}. It can shift {ordered}.")
        if not isinstance(shift, Real) or not abs(float(shift)) <= MOST_DELTA:
            raise InputError(
                f"`delta=` is in standard deviations, from -{MOST_DELTA} to {MOST_DELTA}, so the"
                f" shift of {shown(name)} cannot be {shown(shift)}."
            )
    return {str(name): float(shift) for name, shift in delta.items()}


def _warn_of_unasked_groups(columns: Sequence[Column]) -> None:
    """Warn of the columns in which a group has many gaps and no answer."""
    found = []
    for groups in (own for own in columns if own.kind == "groups"):
        is_known, size = groups.codes >= 0, len(groups.values)
        for own in columns:
            answers, gaps = (
                np.bincount(groups.codes[is_known & cells], minlength=size)
                for cells in (own.codes >= 0, own.codes == BLANK)
            )
            if answers.any() and ((answers == 0) & (gaps >= _MANY_GAPS)).any():
                found.append(f"{shown(own.name)} by {shown(groups.name)}")
    warn_about(
        found,
        "A whole group gave no answer to these columns, so its gaps are drawn from the other"
        " groups' answers. Do not compare the groups on them",
    )
