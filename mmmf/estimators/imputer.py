"""The model for questionnaires, as a scikit-learn transformer."""

from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mmmf.data.pairs import Cells
from mmmf.errors import InputError
from mmmf.estimators.bayesian import BayesianMMMF
from mmmf.estimators.checks import check_integer, seed_of
from mmmf.estimators.imputer_input import alike, learn_questionnaire, read_like
from mmmf.io import Wide
from mmmf.model import psychometrics
from mmmf.model.filling import check_size, drawn_wide, filled_wide

_READING = ("items", "covariates", "nominal", "levels", "missing", "impute")


class OrdinalImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills the gaps in a table with a row for each person and a column for each question.

    Each question has its own scale and thresholds, and each person their own way of using scales.
    A gap gets only an answer that its question offers. A quantity such as age gets values that
    occur. A column with no order helps to predict, and is left as it is.

    Parameters
    ----------
    items
        The questions, as names or patterns such as "Q*". None takes every column but ids.
    covariates
        Background columns that help to predict, beside `items`.
    nominal
        The columns whose values have no order. Where it does not name a column, the data decides.
    levels
        The scale of all the questions, or a dict of them by pattern: {"Q1*": "1..5"}. Others are
        found from the answers, or from the order of a column's categories.
    missing, impute
        The values that mean no answer and are to stay; and those to be filled.
    rank, max_iter, chains, n_jobs, random_state, verbose
        As for `BayesianMMMF`.
    """

    __module__ = "mmmf"  # the name that pickles keep
    nominal: Any = None  # for a pickle from before this parameter

    def __init__(
        self,
        *,
        items: Any = None,
        covariates: Any = None,
        nominal: Any = None,
        levels: Any = None,
        missing: Any = None,
        impute: Any = None,
        rank: int | None = None,
        max_iter: int | None = None,
        chains: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.items = items
        self.covariates = covariates
        self.nominal = nominal
        self.levels = levels
        self.missing = missing
        self.impute = impute
        self.rank = rank
        self.max_iter = max_iter
        self.chains = chains
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a frame or an array, in which NaN is a gap. `y` is not used."""
        parameters = self.get_params()
        reading = {name: parameters.pop(name) for name in _READING}
        self._questionnaire, wide = learn_questionnaire(self._frame(X, True), reading)
        wide.warn_of_gaps_left()
        estimator = BayesianMMMF(thresholds="item", **parameters)
        self._estimator = estimator.fit(replace(wide.ratings()[0], covariates=wide.features))

        model = estimator._model
        self.loadings_ = psychometrics.loadings(model)
        self.thresholds_ = psychometrics.question_thresholds(model)
        self.diagnostics_ = psychometrics.diagnostics(model)
        self.n_iter_ = len(estimator.history_)  # scikit-learn requires it beside `max_iter`
        return self

    def transform(self, X: Any) -> Any:
        """The table with the median level in each gap. Its people may be new to the model."""
        frame, wide = self._read(X)
        wide = alike(wide)
        model = self._knowing(wide)._model
        table = filled_wide(wide, model, model.levels, self.n_jobs)
        return table.set_axis(frame.index) if self._gives_frames(X) else table.to_numpy()

    def predict_proba(self, X: Any) -> Any:
        """{question: the chances of people × its levels}. A given answer has a chance of 1.

        For an array, those tables come side by side in one array.
        """
        frame, wide = self._read(X)
        wide = alike(wide)
        model, tables = self._knowing(wide)._model, {}
        people = model.users.locate(wide.users.index)[wide.row_users]
        known = model.items.locate(wide.items.index)
        for own, scale, cells, item in zip(
            wide.questions, wide.scales, wide.cells, known, strict=True
        ):
            if item >= 0 and own.column not in self._questionnaire["background"]:
                codes = wide.scale.encode(scale.labels)
                chances = (cells[:, None] == codes).astype(float)
                gaps = Cells(people[cells < 0], np.full(np.count_nonzero(cells < 0), item))
                chances[cells < 0] = gaps.map(model.probabilities, self.n_jobs)[:, codes]
                levels = own.bands.middles if own.bands else scale.labels
                tables[own.name] = pd.DataFrame(chances, frame.index, levels)
        return tables if self._gives_frames(X) else np.hstack(list(tables.values()))

    def sample(self, X: Any, draws: int = 20, *, stacked: bool = False) -> Any:
        """A list of tables whose gaps are drawn from the posterior, to analyse and then `pool`.

        Parameters
        ----------
        stacked
            Give one frame instead, in the long form that R's `mice::as.mids` reads.
        """
        frame, wide = self._read(X)
        check_size(len(frame), self.n_features_in_, check_integer("draws", draws, 1))
        estimator, seed = self._knowing(wide), seed_of(self.random_state)
        tables = drawn_wide(wide, estimator._model, estimator._draws(draws), seed, self.n_jobs)
        if stacked:
            return pd.concat(wide.stacked(tables), ignore_index=True)
        return [table.set_axis(frame.index) for table in tables]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _frame(self, X: Any, is_fitting: bool) -> pd.DataFrame:
        if isinstance(X, str | PathLike):
            raise InputError("The imputer takes a frame or an array. `mmmf fill` takes a file.")
        if hasattr(X, "__arrow_c_stream__") and not isinstance(X, pd.DataFrame):
            X = X.to_pandas()
        is_frame = isinstance(X, pd.DataFrame) and not X.empty
        checked = validate_data(
            self,
            X,
            reset=is_fitting,
            skip_check_array=is_frame,
            dtype="numeric" if self.levels is None else None,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if is_fitting else 1,
        )
        if is_fitting:
            self._columns = checked.columns if is_frame else None
        return pd.DataFrame(checked).set_axis(
            range(self.n_features_in_) if self._columns is None else self._columns, axis=1
        )

    def _gives_frames(self, X: Any) -> bool:
        return hasattr(X, "columns") and self._columns is not None

    def _read(self, X: Any) -> tuple[pd.DataFrame, Wide]:
        check_is_fitted(self)
        frame = self._frame(X, is_fitting=False)
        return frame, read_like(self._questionnaire, frame)

    def _knowing(self, wide: Wide) -> BayesianMMMF:
        """The estimator, with those people folded in whom it was not fitted to."""
        are_new = self._estimator._model.users.locate(wide.users.index) < 0
        if not are_new.any():
            return self._estimator
        ratings = replace(wide.ratings()[0], covariates=None)
        learned = self._questionnaire["learned"]
        ratings = ratings.take(are_new[ratings.rows] & learned[ratings.columns])
        answers = ratings.compact() if len(ratings) else None
        return self._estimator.fold_in(answers, user_features=wide.features[are_new])
