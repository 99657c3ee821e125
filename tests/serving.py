"""Small planted ratings, and both estimators set up to fit them quickly."""

from functools import cache

import pytest

import mmmf
from mmmf.synthetic import generate

train, test = generate(300, 120, 12_000, rank=3).split(0.15)

_SETTINGS = {"MMMF": {"regularization": 3.0}, "BayesianMMMF": {"max_iter": 40}}


def make(name):
    return getattr(mmmf, name)(rank=4, **_SETTINGS[name])


@cache
def fit(name):
    return make(name).fit(train)


@pytest.fixture(params=_SETTINGS)
def estimator(request):
    """Each estimator, not yet fitted."""
    return make(request.param)


@pytest.fixture
def fitted(estimator):
    """The same estimator fitted on `train`. Tests share it, and must leave it as it is."""
    return fit(type(estimator).__name__)


def pairs_of(ratings):
    return ratings.to_frame()[["user", "item"]]
