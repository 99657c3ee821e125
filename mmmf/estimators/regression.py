"""Ordinal regression on features, as a scikit-learn classifier."""

import traceback
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from mmmf import progress
from mmmf.data import Scale
from mmmf.data.scale import high_code
from mmmf.errors import InputError, warn
from mmmf.estimators.checks import check_integer, check_number, check_weights, seed_of
from mmmf.estimators.regression_input import encode, find_classes, read_samples
from mmmf.losses import check_choice
from mmmf.model.fitted import quantile
from mmmf.solvers.regression.goal import Goal, loss_behind
from mmmf.solvers.regression.network import Layer
from mmmf.solvers.regression.single import RegressionSettings, Samples, fit_regression


def _suits_the_caller(_: Any) -> bool:
    """Return whether to offer `decision_function`, which is hidden from `sklearn.calibration`.

    That module would silently take our single score for the first level's. scikit-learn has no tag
    to prevent this, but it uses `predict_proba` when it finds no `decision_function`. Without this
    look at the caller, `CalibratedClassifierCV` would predict the lowest level for every sample.
    """
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return "sklearn.calibration" not in callers


class OrdinalRegression(ClassifierMixin, BaseEstimator):
    """Predict ordered levels from features, through one score and thresholds on it.

    It minimises Σ loss + ranking_weight · ranking + regularization/2 · |weights|².

    After `fit` it has `classes_`, `coef_`, `intercept_`, `thresholds_`, `n_iter_` and `history_`,
    and with a hidden layer, `hidden_coef_` and `hidden_intercept_`.

    Parameters
    ----------
    loss
        "all-threshold", "immediate-threshold", "ordistic", "squared", "multi-class" (each level
        against the rest), "binary" (`high` and above against the rest), or "ranking" (the ranking
        term alone).
    penalty
        The margin penalty of the threshold, multi-class and binary losses: "logistic",
        "smooth-hinge", "hinge" or "modified-least-squares".
    regularization
        The strength of the L2 penalty on the weights.
    priors
        Whether the ordistic loss has "learned" priors, or equal ones that are "fixed".
    high
        The lowest level that the binary loss counts as high. By default, it is the first level in
        the scale's top quarter.
    ranking_weight, ranking_margin
        The weight and the margin of the ranking term. That is the sum of max(0, margin - (z_higher
        - z_lower)) over the pairs of samples with different levels, divided by the number of
        samples.
    hidden_units
        If not 0, the score is linear in a layer of this many tanh units.
    levels
        The whole scale, lowest first. Words need it, unless y is an ordered Categorical.
    max_iter, tol
        Stop after `max_iter` iterations, or once a few of them gain less than `tol` of the starting
        objective. By default `tol` is 1e-10, or 1e-5 with a hidden layer.
    random_state
        The seed of the hidden layer's initial weights. Without that layer, nothing is random.
    verbose
        Whether to show a progress bar.

    Examples
    --------
    >>> import mmmf
    >>> X, y = [[0], [1], [2], [3], [4], [5]], ["low", "low", "mid", "mid", "high", "high"]
    >>> model = mmmf.OrdinalRegression(levels=["low", "mid", "high"]).fit(X, y)
    >>> model.predict([[0], [2.5], [6]]).tolist()
    ['low', 'mid', 'high']
    >>> model.predict_proba([[2.5]]).shape
    (1, 3)
    """

    def __init__(
        self,
        loss: str = "all-threshold",
        penalty: str = "logistic",
        regularization: float = 1.0,
        *,
        priors: str = "learned",
        high: Any = None,
        ranking_weight: float = 0.0,
        ranking_margin: float = 1.0,
        hidden_units: int = 0,
        levels: Any = None,
        max_iter: int = 1000,
        tol: float | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.regularization = regularization
        self.priors = priors
        self.high = high
        self.ranking_weight = ranking_weight
        self.ranking_margin = ranking_margin
        self.hidden_units = hidden_units
        self.levels = levels
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the regression.

        Parameters
        ----------
        X
            The features, dense or sparse, with a row for each sample.
        y
            Each sample's level.
        sample_weight
            A sample of weight 2 counts as if it came twice.

        Returns
        -------
        OrdinalRegression
            This estimator, fitted.
        """
        settings = self._settings()
        declared = getattr(y, "dtype", None)
        X, y = read_samples(self, X, y)
        weights = check_weights(sample_weight, len(y))
        classes = find_classes(y, self.levels, declared, needs_order=self.loss != "multi-class")
        scale = Scale(classes)
        with progress.shown(self.verbose):
            samples = Samples(X, encode(y, classes), weights)
            self._regression = fit_regression(self._goal(scale), samples, settings)
        self.classes_ = classes
        if not self._regression.converged:
            warn(
                f"The fit was still improving after max_iter={self.max_iter} iterations. "
                "Raise max_iter or regularization, or standardise the features."
            )
        return self

    @available_if(_suits_the_caller)
    def decision_function(self, X: Any) -> np.ndarray:
        """Return each sample's score z, which rises with its level.

        Parameters
        ----------
        X
            The features, with a row for each sample.

        Returns
        -------
        ndarray
            A score for each sample. The multi-class loss gives a column for each level.
        """
        return self._scores(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each level.

        Parameters
        ----------
        X
            The features, with a row for each sample.

        Returns
        -------
        ndarray
            A row for each sample, with the levels in the order of `classes_`.
        """
        z = self._scores(X)
        return self._regression.probabilities(z)

    def predict(self, X: Any, *, rule: str = "interval") -> np.ndarray:
        """Predict each sample's level.

        Parameters
        ----------
        X
            The features, with a row for each sample.
        rule
            "interval" gives the level whose thresholds enclose the score, or for multi-class the
            best-scoring level. "median" and "mode" are taken from the levels' probabilities.

        Returns
        -------
        ndarray
            One of `classes_` for each sample.
        """
        check_choice("rule", rule, ("interval", "median", "mode"))
        z = self._scores(X)
        fit = self._regression
        if rule == "interval":
            return self.classes_[fit.goal.interval(z, fit.cuts)]
        chances = fit.probabilities(z)
        return self.classes_[quantile(chances, 0.5) if rule == "median" else chances.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the error on these samples. Words count as their positions on the scale.

        Parameters
        ----------
        X, y, sample_weight
            The test samples, as for `fit`.

        Returns
        -------
        float
            Minus the mean absolute error, so that higher is better.
        """
        predicted, truth = self.predict(X), column_or_1d(y)
        if Scale(self.classes_).in_words:
            predicted, truth = encode(predicted, self.classes_), encode(truth, self.classes_)
        errors = np.abs(predicted.astype(float) - truth)
        return -float(np.average(errors, weights=check_weights(sample_weight, len(errors))))

    @property
    def coef_(self) -> np.ndarray:
        """A weight for each feature, or each hidden unit. Multi-class has a row for each level."""
        weights = self._regression.layers[-1].weights.T
        return weights if self._regression.goal.per_level else weights[0]

    @property
    def intercept_(self) -> np.ndarray | float:
        """The constant term of the score. Multi-class has one for each level."""
        intercepts = self._regression.layers[-1].intercepts
        return intercepts if self._regression.goal.per_level else intercepts.item()

    @property
    def thresholds_(self) -> np.ndarray:
        """The K-1 scores at which one level gives way to the next."""
        if self._regression.goal.per_level:
            raise AttributeError("The multi-class loss has no thresholds.")
        return self._regression.goal.loss.thresholds(self._regression.cuts)

    @property
    def hidden_coef_(self) -> np.ndarray:
        """The hidden layer's weights: its units are tanh(X @ hidden_coef_ + hidden_intercept_)."""
        return self._hidden_layer.weights

    @property
    def hidden_intercept_(self) -> np.ndarray:
        return self._hidden_layer.intercepts

    @property
    def n_iter_(self) -> int:
        return len(self._regression.history)

    @property
    def history_(self) -> pd.DataFrame:
        """A table of the objective, the loss and the ranking term after each iteration."""
        return pd.DataFrame(
            self._regression.history, pd.RangeIndex(1, self.n_iter_ + 1, name="iteration")
        )

    @property
    def _hidden_layer(self) -> Layer:
        if len(self._regression.layers) == 1:
            raise AttributeError("This regression has no hidden layer.")
        return self._regression.layers[0]

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._regression.scores(read_samples(self, X, reset=False))

    def _settings(self) -> RegressionSettings:
        # A hidden layer keeps finding slivers of gain long after its predictions have settled.
        usual_tol = 1e-5 if self.hidden_units else 1e-10
        return RegressionSettings(
            check_number("regularization", self.regularization, 0),
            check_integer("hidden_units", self.hidden_units, 0),
            check_integer("max_iter", self.max_iter, 1),
            usual_tol if self.tol is None else check_number("tol", self.tol, 0),
            seed_of(self.random_state),
        )

    def _goal(self, scale: Scale) -> Goal:
        """Check the loss's options, and return what the regression is to minimise."""
        loss = loss_behind(self.loss, self.penalty, self.priors)
        if self.high is not None and self.loss != "binary":
            raise InputError(
                f"`high=` is only for the binary loss. Leave it out with the {self.loss} loss."
            )
        weight = check_number("ranking_weight", self.ranking_weight, 0) or self.loss == "ranking"
        margin = check_number("ranking_margin", self.ranking_margin, -1e12)
        return Goal(
            self.loss, loss, scale.values, high_code(scale, self.high), float(weight), margin
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
