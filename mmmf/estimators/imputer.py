"""The model for questionnaires, as a scikit-learn transformer."""

from copy import copy
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mmmf.data.columns import Column
from mmmf.data.pairs import Cells
from mmmf.errors import InputError
from mmmf.estimators.bayesian import BayesianMMMF
from mmmf.estimators.checks import check_integer
from mmmf.estimators.filling import check_size
from mmmf.estimators.imputer_input import alike, learn_questionnaire, read_like, with_earlier_people
from mmmf.estimators.imputing import Imputation, check_table, drawn_wide, filled_wide
from mmmf.estimators.state import model_of
from mmmf.io import Wide
from mmmf.model import psychometrics
from mmmf.model.posterior import Posterior

_READING = ("items", "covariates", "nominal", "by", "levels", "missing", "impute")


class OrdinalImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills the gaps in a table with a row for each person and a column for each question.

    Each question has its own scale and thresholds, and each person their own way of using scales.
    A gap gets only an answer that its question offers. A quantity such as income, and a nominal
    column such as party, get values that occur. `transform` gives best guesses, for prediction, and
    `sample` gives multiple imputations, for statistics.

    Parameters
    ----------
    items
        The questions, as names or patterns such as "Q*". None takes every column but ids.
    covariates
        Background columns that help to predict, beside `items`.
    nominal
        The columns whose values have no order. Where it does not name a column, the data decides.
    by
        The columns that part the people into groups, between which relations may differ. Name any
        that your analysis has in an interaction, or by which it splits the table.
    levels
        The scale of all the questions, or a dict of them by pattern: {"Q1*": "1..5"}. Others are
        found from the answers, or from the order of a column's categories.
    missing, impute
        The values that mean no answer and are to stay; and those to be filled.
    rank, max_iter, chains, n_jobs, random_state, verbose
        As for `BayesianMMMF`.

    Examples
    --------
    >>> import numpy as np, pandas as pd, mmmf
    >>> random = np.random.default_rng(0)
    >>> ages = random.integers(18, 90, 200)
    >>> health = 5 - (ages + random.integers(30, size=200)) // 30
    >>> frame = pd.DataFrame({"age": ages, "health": health})
    >>> frame["party"] = random.choice(["red", "green", "blue"], 200)
    >>> frame = frame.mask(random.random(frame.shape) < 0.1)
    >>> imputer = mmmf.OrdinalImputer().fit(frame)
    >>> tables = imputer.sample(frame, draws=5)
    >>> int(tables[0].isna().sum().sum())
    0
    >>> imputer.transform(frame).shape
    (200, 3)
    >>> sorted(imputer.predict_proba(frame)["party"])
    ['blue', 'green', 'red']
    """

    __module__ = "mmmf"  # the name that pickles keep
    # For pickles from before these parameters.
    nominal: Any = None
    by: Any = None

    def __init__(
        self,
        *,
        items: Any = None,
        covariates: Any = None,
        nominal: Any = None,
        by: Any = None,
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
        self.by = by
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
        """Learn how the table's columns relate to each other.

        Parameters
        ----------
        X
            A DataFrame or an array with a row for each person, in which NaN is a gap.
        y
            Not used. scikit-learn passes it to every step of a pipeline.

        Returns
        -------
        OrdinalImputer
            This imputer, fitted.
        """
        parameters = self.get_params()
        reading = {name: parameters.pop(name) for name in _READING}
        questionnaire, wide = learn_questionnaire(self._frame(X, True), reading)
        check_table(wide)
        wide.warn_of_gaps_left()
        estimator = BayesianMMMF(thresholds="item", **parameters)
        estimator.fit(replace(wide.ratings()[0], covariates=wide.features))
        self._questionnaire, self._estimator, model = questionnaire, estimator, model_of(estimator)
        assert isinstance(model, Posterior)
        self.loadings_ = psychometrics.loadings(model)
        self.thresholds_ = psychometrics.question_thresholds(model)
        self.n_iter_ = len(estimator.history_)  # scikit-learn requires it beside `max_iter`
        return self

    @property
    def diagnostics_(self) -> pd.DataFrame:
        """R-hat and the effective sample size of each column's imputations, for the fitted table.

        Reading it runs the chains from which `sample` draws.
        """
        check_is_fitted(self)
        if "columns" not in self._questionnaire:
            return vars(self)["diagnostics_"]  # as release 1.1 pickled it
        columns = [Column(*own) for own in self._questionnaire["columns"]]
        return Imputation(self._running(), columns).diagnostics()

    def transform(self, X: Any) -> Any:
        """Put a best guess in each gap: the median, or the likeliest name.

        Parameters
        ----------
        X
            A table with the columns that `fit` saw. Its people may be new to the model.

        Returns
        -------
        pandas.DataFrame or ndarray
            The table with its gaps filled. To estimate anything from it, use `sample` instead.
        """
        frame, wide = self._read(X)
        names = [chances.argmax(axis=1) for chances in self._name_chances(wide)]
        wide = alike(wide)
        model = model_of(self._knowing(wide))
        table = filled_wide(wide, model, model.levels, self.n_jobs, names)
        return table.set_axis(frame.index) if self._gives_frames(X) else table.to_numpy()

    def predict_proba(self, X: Any) -> Any:
        """Return the probability of each answer to each question.

        Parameters
        ----------
        X
            A table with the columns that `fit` saw. Its people may be new to the model.

        Returns
        -------
        dict or ndarray
            For each question, a table of people × levels, in which a given answer has a probability
            of 1. For an array, the tables come side by side.
        """
        frame, wide = self._read(X)
        name_chances, wide = self._name_chances(wide), alike(wide)
        model, tables = model_of(self._knowing(wide)), {}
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
        for (column, names), chances in zip(wide.names.items(), name_chances, strict=False):
            if column not in self._questionnaire["background"]:
                tables[frame.columns[column]] = pd.DataFrame(
                    chances, frame.index, [*names.values()]
                )
        return tables if self._gives_frames(X) else np.hstack(list(tables.values()))

    def sample(self, X: Any, draws: int = 20, *, stacked: bool = False, delta: Any = None) -> Any:
        """Draw the table's gaps from the posterior, several times, to analyse and then `pool`.

        Parameters
        ----------
        draws
            How many tables to draw.
        stacked
            Give one frame instead, in the long form that R's `mice::as.mids` reads.
        delta
            How far above what the model expects a column's gaps lie, in standard deviations, as in
            {"income": -0.5}. It tests how much a result rests on answers being missing at random.

        Returns
        -------
        A list of frames like `X`, or one stacked frame.
        """
        frame, wide = self._read(X)
        check_size(len(frame), self.n_features_in_, check_integer("draws", draws, 1))
        delta = check_table(wide, delta)
        if "columns" in self._questionnaire:
            tables = self._imputation(wide).tables(wide, draws, delta)
        elif delta:
            raise InputError("This imputer was pickled by release 1.1: fit it again for `delta=`.")
        else:
            tables = drawn_wide(wide, self._knowing(wide), draws)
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
        if np.ma.isMaskedArray(X):
            X = np.ma.filled(X.astype(X.dtype if X.dtype.kind == "f" else float), np.nan)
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

    def _imputation(self, wide: Wide) -> Imputation:
        return Imputation(self._running(), with_earlier_people(self._questionnaire, wide))

    def _running(self) -> BayesianMMMF:
        """Return the estimator with the imputer's present settings for how to run the sampler."""
        names = "max_iter", "chains", "n_jobs", "random_state", "verbose"
        return copy(self._estimator).set_params(**{name: getattr(self, name) for name in names})

    def _name_chances(self, wide: Wide) -> list[np.ndarray]:
        """Return people × names for each nominal column. Those who answered alike get the same."""
        if not wide.names:
            return []
        patterns = alike(wide).row_users
        found = self._imputation(wide).name_chances(wide)
        return [pd.DataFrame(own).groupby(patterns).transform("mean").to_numpy() for own in found]

    def _knowing(self, wide: Wide) -> BayesianMMMF:
        """Return the fitted estimator, with any people of `wide` who are new to it folded in."""
        are_new = model_of(self._estimator).users.locate(wide.users.index) < 0
        if not are_new.any():
            return self._estimator
        ratings = replace(wide.ratings()[0], covariates=None)
        learned = self._questionnaire["learned"]
        ratings = ratings.take(are_new[ratings.rows] & learned[ratings.columns])
        answers = ratings.compact() if len(ratings) else None
        return self._estimator.fold_in(answers, user_features=wide.features[are_new])
