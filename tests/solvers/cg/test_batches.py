"""Short rows share a batch, and long rows have one each. Neither may change a row's result."""

import numpy as np
import pandas as pd
import pytest

import mmmf
from mmmf.losses.calibration import walk_downhill
from mmmf.solvers.cg.batches import SHORT
from mmmf.synthetic import generate


def test_a_users_fit_is_the_same_alone_as_among_users_of_every_length():
    model = mmmf.MMMF(8, regularization=3).fit(generate(100, 200, 5000, rank=3))
    random, items = np.random.default_rng(0), model.item_factors_.index.to_numpy()
    counts = [*range(1, SHORT + 3), *[2] * 20, 150]
    frame = pd.concat(
        pd.DataFrame({"user": 1000 + user, "item": random.choice(items, count, replace=False)})
        for user, count in enumerate(counts)
    )
    frame["rating"] = random.integers(1, 6, len(frame))
    together = model.fold_in(frame)
    for _, own in frame.groupby("user"):
        pairs = own[["user", "item"]]
        alone = model.fold_in(own).predict_proba(pairs)
        np.testing.assert_allclose(alone, together.predict_proba(pairs), atol=1e-3)


@pytest.fixture(scope="module")
def sparse():
    return generate(9000, 2000, 40_000, rank=3).split(0.2)


def test_a_sparse_fit_stops_early_with_the_error_of_a_converged_one(sparse):
    train, test = sparse
    early, converged = (mmmf.MMMF(8, tol=tol).fit(train) for tol in (None, 1e-6))
    assert len(early.history_) < len(converged.history_) / 2
    errors = [mmmf.evaluate(each, test).log_loss for each in (early, converged)]
    assert errors[0] < errors[1] + 0.003


def test_a_given_number_of_sweeps_and_rank_are_honoured_on_sparse_ratings(sparse):
    model = mmmf.MMMF(7, max_iter=9, tol=0).fit(sparse[0])
    assert len(model.history_) == 9
    assert model.item_factors_.shape[1] == 7
    assert (model.item_factors_.abs().max() > 0).all()


def test_the_walk_ends_at_a_negligible_gain_only_on_the_way_up():
    assert walk_downhill(lambda step: 1 + 0.1**step, range(-9, 10), negligible=1e-3) == 4
    assert walk_downhill(lambda step: 1 + 10.0**step, range(-9, 10), negligible=1e-3) == -9
