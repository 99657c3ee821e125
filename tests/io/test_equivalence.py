"""The same answers give the same model, however they arrive."""

import datetime
import uuid
import warnings

import numpy as np
import pandas as pd
import pytest
from command_line import run
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import mmmf

SCALES = [[1, 2, 3, 4, 5], [0, 1], [0, 1, 2, 4, 6], [*range(11)], [0.5, 1, 1.5, 2], ["No", "Yes"]]
IDS = {
    "integers": lambda n: np.arange(n) * 7 + 1000,
    "floats": lambda n: np.arange(n) + 100.0,
    "text": lambda n: [f"p{k:03}" for k in range(n)],
    "zeros": lambda n: [f"{k:04}" for k in range(n)],
    "uuids": lambda n: [uuid.UUID(int=k) for k in range(n)],
    "days": lambda n: pd.date_range("2024-01-01", periods=n),
    "dates": lambda n: [datetime.date(2024, 1, 1) + datetime.timedelta(k) for k in range(n)],
    "hours": lambda n: pd.date_range("2024-01-01", periods=n, freq="7h", unit="s"),
    "zoned": lambda n: pd.date_range("2024-01-01", periods=n, tz="Europe/Paris"),
}


@pytest.fixture(autouse=True)
def quiet(no_unexpected_warnings):
    warnings.simplefilter("ignore", mmmf.MMMFWarning)


@st.composite
def questionnaires(draw):
    """A wide frame of 60 people, whose questions follow one trait."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    scales = draw(st.lists(st.sampled_from(SCALES), min_size=3, max_size=5))
    trait, columns = rng.normal(size=60), {}
    for number, levels in enumerate(scales):
        ranks = (trait + rng.normal(size=60)).argsort().argsort()
        answers = pd.Series(np.array(levels)[ranks * len(levels) // 60])
        columns[f"Q{number}"] = answers.mask((rng.random(60) < 0.2) & (number > 0))
    ids = IDS[draw(st.sampled_from(list(IDS)))](60)
    return pd.DataFrame(columns).set_axis(pd.Index(ids, name="user"))


def melted(wide, item="item"):
    long = wide.reset_index().melt("user", var_name=item, value_name="rating").dropna()
    return long.sort_values(["user", item], ignore_index=True)


def scales_of(ratings):
    return [ratings.scale.scales[kind].names for kind in ratings.scale.kinds_of(ratings.items)[:-1]]


@settings(max_examples=20, derandomize=True, deadline=None, phases=[Phase.generate])
@given(questionnaires(), st.sampled_from(["item", "question"]))
def test_every_layout_and_source_gives_the_same_ratings(tmp_path_factory, wide, item):
    folder, long = tmp_path_factory.mktemp("tables"), melted(wide, item)
    wide.to_csv(folder / "wide.csv")
    long.to_csv(folder / "long.csv", index=False)
    first, *others = map(mmmf.read_ratings, [wide, long, folder / "wide.csv", folder / "long.csv"])
    assert len(first) == wide.count().sum()
    for other in others:
        assert scales_of(other) == scales_of(first)
        assert first.users.locate(other.users.index).tolist() == [*range(60)]
        assert other.rows.tolist() == first.rows.tolist()
        assert other.values.tolist() == first.values.tolist()


@settings(max_examples=6, derandomize=True, deadline=None, phases=[Phase.generate])
@given(questionnaires())
def test_the_command_on_a_long_file_fits_what_python_fits_to_a_wide_frame(tmp_path_factory, wide):
    folder, long = tmp_path_factory.mktemp("fits"), melted(wide)
    long.to_csv(folder / "long.csv", index=False)
    run("fit", folder / "long.csv", "--bayes", "--max-iter", 8, "-o", folder / "model.mmmf")
    saved, fitted = mmmf.load(folder / "model.mmmf"), mmmf.BayesianMMMF(max_iter=8).fit(wide)
    pairs = long[["user", "item"]]
    np.testing.assert_allclose(saved.predict_proba(pairs), fitted.predict_proba(pairs), atol=1e-6)
    assert saved.predict_frame(pairs)["known"].all()


@pytest.mark.parametrize("name", [None, "day"])
@pytest.mark.parametrize("kind", ["days", "dates", "hours", "zoned"])
def test_dates_are_ids_like_any_others(kind, name, tmp_path):
    rng = np.random.default_rng(0)
    index = pd.Index(IDS[kind](20), name="user" if kind == "dates" else name)
    wide = pd.DataFrame(rng.integers(1, 6, (20, 4)), index, list("ABCD"))
    model = mmmf.MMMF(max_iter=2, regularization=5).fit(wide.mask(rng.random((20, 4)) < 0.2))
    assert model.fill().index.tolist() == index.tolist()
    model.save(tmp_path / "model.mmmf", recommender=False)
    pairs = pd.DataFrame({"user": index, "item": "A"})
    for asked in pairs, pairs[:2]:
        assert mmmf.load(tmp_path / "model.mmmf").predict_frame(asked)["known"].all()


def test_the_command_and_the_imputer_draw_the_same_tables(tmp_path):
    rng = np.random.default_rng(0)
    trait = rng.normal(size=(150, 1)) + rng.normal(0, 0.4, (150, 5))
    frame = pd.DataFrame(
        {
            "pay": (1000 * np.exp(trait[:, 0])).round(),
            "party_id": np.digitize(trait[:, 1], [-1, 0, 1]),
            "vote": np.array([1, 3, 2])[np.digitize(trait[:, 2], [-0.5, 0.5])],
            "visits": np.array([0, 5, 10, 20, 40])[np.digitize(trait[:, 3], [-1, 0, 0.5, 1])],
            "town": rng.choice(["north", "south", "west"], 150),
        }
    ).mask(rng.random((150, 5)) < 0.15)
    frame.insert(0, "id", [f"p{number}" for number in rng.permutation(150)])
    frame.to_csv(tmp_path / "survey.csv", index=False)
    run("fill", tmp_path / "survey.csv", "--max-iter", 8, "--draws", 1, "-o", tmp_path / "x.csv")
    (drawn,) = mmmf.OrdinalImputer(max_iter=8).fit(frame).sample(frame, draws=1)
    assert drawn.notna().all(axis=None)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "x-1.csv"), drawn, check_dtype=False)
