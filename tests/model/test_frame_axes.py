"""`fill` after a fit to a wide frame."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mmmf

pytestmark = pytest.mark.filterwarnings("ignore::mmmf.MMMFWarning")
LEVELS = pd.CategoricalDtype([1, 2, 3, 4, 5], ordered=True)


@pytest.fixture
def frame():
    """Nobody answered `empty`, and p23 answered nothing."""
    answers = np.random.default_rng(0).integers(1, 6, (30, 4))
    frame = pd.DataFrame(answers, [f"p{30 - n}" for n in range(30)], [*"dcba"])
    frame = frame.astype({"c": "Int8", "b": LEVELS, "a": "float32"})
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.2)
    frame.loc["p23"] = None
    frame.insert(1, "empty", np.nan)
    return frame


@pytest.fixture(params=["MMMF", "BayesianMMMF"])
def model(request, frame):
    return getattr(mmmf, request.param)(max_iter=12, rank=2).fit(frame)


def test_it_has_the_frames_rows_columns_order_and_types(model, frame):
    with pytest.warns(mmmf.MMMFWarning, match=r"nobody answered them \(1\): empty"):
        filled = model.fill()
    assert_frame_equal(filled.where(frame.notna()), frame, check_names=False)
    assert filled.columns[filled.isna().any()].tolist() == ["empty"]
    gaps = [(user, item) for user in frame.index for item in "dcba" if pd.isna(frame[item][user])]
    assert [filled.loc[pair] for pair in gaps] == model.predict(gaps).tolist()
    assert model.fill(rule="mean")[[*"dcba"]].stack().between(1, 5).all()


def test_a_column_of_ids_is_the_index_and_other_columns_are_not_kept(model, frame):
    expected = model.fill()
    model.fit(frame.reset_index(names="id").assign(note="a secret"))
    assert_frame_equal(model.fill(), expected)
    assert expected.axes[0].name == "user"
    assert b"a secret" not in pickle.dumps(model)


def test_the_shape_outlasts_saving_and_changes(model, frame, tmp_path):
    filled = model.fill()
    model.save(tmp_path / "model.mmmf", recommender=False)
    assert_frame_equal(mmmf.load(tmp_path / "model.mmmf").fill(), filled)
    assert_frame_equal(pickle.loads(pickle.dumps(model)).fill(), filled)
    assert_frame_equal(model.fold_in({"a": 5}, user="new").fill().drop("new"), filled)

    updated = model.update([("new", "z", 2), ("p23", "empty", 4)]).fill()
    assert [*map(list, updated.axes)] == [[*frame.index, "new"], [*frame, "z"]]
    assert updated.dtypes[:-1].equals(frame.dtypes)
    assert updated.loc["p23", "empty"] == 4


def test_someone_who_answered_nothing_can_be_forgotten(model):
    expected = model.fill().drop(index=["p23", "p17"], columns="c")
    model.forget(users="p23").forget(users="p17", items="c")
    assert_frame_equal(model.fill(), expected)
    assert b"p23" not in pickle.dumps(model)


def test_numbers_stay_numbers_beside_words(frame):
    frame = frame.assign(smokes=["Yes", "No", None] * 10, agrees=[True, False] * 15)
    model = mmmf.BayesianMMMF(max_iter=12).fit(frame)
    for filled in model.fill(), *model.fill(draws=1):
        assert_frame_equal(filled.where(frame.notna()), frame, check_names=False)
        assert set(filled["smokes"]) == {"Yes", "No"}
    with pytest.warns(mmmf.MMMFWarning, match="cannot be ranked"):
        model.recommend("p23", by="rating")
    with pytest.warns(mmmf.MMMFWarning, match=r"any item's scale \(1\): z"):
        model.update([("p1", "z", 2)])


def test_rows_with_no_ids_are_not_folded_into_the_models_own(model, frame):
    frame = frame.reset_index(drop=True)
    with pytest.raises(mmmf.InputError, match="row 0 would be taken for the model's user 0"):
        model.fit(frame).fold_in(frame[:3])
    assert len(model.fold_in(frame[:3].rename_axis("user")).fill()) == len(frame)
