"""One call fills every kind of column, and the command and the imputer fill them alike."""

import pickle

import numpy as np
import pandas as pd
import pytest
from command_line import run

import mmmf

pytestmark = pytest.mark.filterwarnings("ignore:The (sampler|imputations) had not settled")
SETTINGS = {"nominal": "party", "by": "era", "max_iter": 30, "n_jobs": 1}
FLAGS = "--nominal", "party", "--by", "era", "--max-iter", 30


@pytest.fixture(scope="module")
def whole():
    random = np.random.default_rng(0)
    trait, party = random.normal(size=300), random.integers(1, 4, 300)
    answers = (3 + trait[:, None] + random.normal(size=(300, 2))).round().clip(1, 5)
    return pd.DataFrame(answers, columns=["trust", "hope"]).assign(
        income=np.exp(10 + trait + 0.1 * random.normal(size=300)).round(2),
        spending=np.exp(9 + trait + 0.1 * random.normal(size=300)).round(2),
        party=party,
        paper=np.array(["Sun", "Post", "Times"])[(party + (random.random(300) < 0.1)) % 3],
        era=random.choice(["early", "late"], 300),
    )


@pytest.fixture(scope="module")
def frame(whole):
    return whole.mask(np.random.default_rng(1).random(whole.shape) < 0.15)


@pytest.fixture(scope="module")
def imputer(frame):
    return mmmf.OrdinalImputer(**SETTINGS).fit(frame)


def test_every_gap_gets_a_value_that_occurs_and_nothing_else_changes(imputer, frame):
    for table in imputer.transform(frame), *imputer.sample(frame, 2):
        pd.testing.assert_frame_equal(table.where(frame.notna()), frame)
        assert all(table[name].isin(frame[name].dropna()).all() for name in frame)


def test_best_guesses_tell_names_apart_and_are_finer_than_bands(imputer, frame, whole):
    filled, told = imputer.transform(frame), frame.party.isna() & frame.paper.notna()
    assert (filled.party == whole.party)[told].mean() > 0.8
    assert filled.income[frame.income.isna()].nunique() > 25
    chances = imputer.predict_proba(frame)["paper"]
    assert chances.idxmax(axis=1).tolist() == filled.paper.tolist()
    np.testing.assert_allclose(chances.sum(axis=1), 1)


def test_a_few_new_people_borrow_from_the_fit_even_after_pickling(imputer):
    new = pd.DataFrame(np.nan, [7, 8], imputer.feature_names_in_).astype({"era": object})
    new = new.assign(spending=[1000.0, 50000.0], paper=["Post", "Mail"])
    tables = pickle.loads(pickle.dumps(imputer)).sample(new, 6)
    pd.testing.assert_frame_equal(tables[0], imputer.sample(new, 1)[0])
    drawn = pd.concat(tables)
    assert drawn.notna().all(axis=None) and set(drawn.paper) == {"Post", "Mail"}
    assert drawn.income[7].median() < 8000 < 50000 < drawn.income[8].median()


def test_repeated_flags_add_up_and_a_group_without_answers_is_warned_of(frame, tmp_path):
    source, result = tmp_path / "survey.csv", tmp_path / "filled.csv"
    frame.assign(hope=frame.hope.mask(frame.era == "late")).to_csv(source, index=False)
    quick = "--draws", 1, "--stacked", "--max-iter", 4, "-o", result
    repeated = "--by", "era", "--by", "paper", "--nominal", "party", "--nominal", "trust"
    assert "(1): 'hope' by 'era'" in run("fill", source, *repeated, *quick).stderr
    first = result.read_text()
    run("fill", source, "--by", "era,paper", "--nominal", "party,trust", *quick)
    assert result.read_text() == first


def test_the_command_fills_as_the_imputer_does(imputer, frame, tmp_path):
    source, result = tmp_path / "survey.csv", tmp_path / "filled.csv"
    frame.to_csv(source, index=False)
    run("fill", source, *FLAGS, "--draws", 2, "--stacked", "--delta", "income=-1", "-o", result)
    expected = imputer.sample(frame, 2, stacked=True, delta={"income": -1})
    pd.testing.assert_frame_equal(pd.read_csv(result), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("delta", "message"),
    [
        ({"incme": 1}, "'incme', but no column of that name is filled. It can shift 'trust'"),
        ({"party": 1}, "no order"),
        ({"income": -5000}, "standard deviations"),
        ({"income": np.nan}, "standard deviations"),
        (-0.5, "maps columns to shifts"),
    ],
)
def test_senseless_shifts_are_refused(imputer, frame, delta, message):
    with pytest.raises(mmmf.InputError, match=message):
        imputer.sample(frame, delta=delta)


@pytest.mark.parametrize(("by", "message"), [("are", "no column like 'are'"), ("income", "groups")])
def test_senseless_groups_are_refused_before_the_fit(frame, by, message):
    with pytest.raises(mmmf.InputError, match=message):
        mmmf.OrdinalImputer(nominal="party", by=by, rank=-1).fit(frame)
