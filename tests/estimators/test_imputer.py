import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import mmmf

pytestmark = pytest.mark.filterwarnings("ignore:.*(R-hat|sweeps):mmmf.MMMFWarning")
QUESTIONS = ["trust", "care", "happy", "smokes", "sleep"]


@pytest.fixture(scope="module")
def survey():
    """The whole table, and the same with gaps. One trait lies behind every column."""
    rng = np.random.default_rng(0)
    region = rng.choice(["north", "south", "west"], 400)
    trait = rng.normal(size=400) + 1.5 * (region == "south")

    def answers(cuts, first=0):
        return np.digitize(trait + rng.normal(0, 0.5, 400), cuts) + float(first)

    whole = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(400)],
            "trust": answers([-1, 0, 1, 2], 1),
            "care": answers([-0.5, 0.2, 1, 1.5], 1).astype(np.float32),
            "happy": pd.array(answers(np.linspace(-1.5, 2.5, 10)), "Int16"),
            "smokes": answers([0.8]),
            "sleep": pd.Categorical.from_codes(answers([0, 1]).astype(int), [*"cab"], ordered=True),
            "age": (45 + 10 * trait + rng.normal(0, 4, 400)).round(),
            "region": region,
        },
        index=rng.permutation(400) + 1000,
    )
    gaps = (rng.random(whole.shape) < 0.25) & ~whole.columns.isin(["id", "region"])
    return whole, whole.mask(gaps)


@pytest.fixture(scope="module")
def imputer(survey):
    with warnings.catch_warnings(action="ignore"):
        return mmmf.OrdinalImputer(max_iter=120).fit(survey[1][:300])


def check_whole(filled, frame, whole):
    pd.testing.assert_frame_equal(filled.where(frame.notna()), frame)
    assert all(filled[name].isin(whole[name]).all() for name in whole)


@pytest.mark.parametrize("people", [slice(300), slice(300, None)], ids=["known", "new"])
def test_the_frame_comes_back_whole_and_near_the_truth(imputer, survey, people):
    whole, frame = (table[people] for table in survey)
    filled = imputer.transform(frame)
    check_whole(filled, frame, survey[0])
    for name in "trust", "happy", "age":
        error, simple = (
            abs(guess - whole[name]).sum()
            for guess in (filled[name], frame[name].fillna(frame[name].median()))
        )
        assert error < 0.7 * simple


def test_a_person_gets_the_same_whoever_comes_along(imputer, survey):
    frame = survey[1][280:320]
    filled = imputer.transform(frame)
    pd.testing.assert_frame_equal(imputer.transform(frame[::-3]), filled[::-3])
    again = pickle.loads(pickle.dumps(imputer)).transform(frame.reset_index(drop=True))
    pd.testing.assert_frame_equal(again, filled.reset_index(drop=True))


def test_chances_are_over_each_questions_own_levels(imputer, survey):
    frame = survey[1][250:350]
    chances = imputer.predict_proba(frame)
    assert [chances[name].shape[1] for name in QUESTIONS] == [5, 5, 11, 2, 3]
    assert list(chances["sleep"]) == [*"cab"]
    for name in QUESTIONS:
        np.testing.assert_allclose(chances[name].sum(axis=1), 1, atol=1e-5)
        given = frame[name].dropna()
        assert chances[name].idxmax(axis=1)[given.index].tolist() == given.tolist()


def test_draws_differ_and_keep_the_spread(imputer, survey):
    whole, frame = survey
    tables = imputer.sample(frame, draws=5)
    for table in tables:
        check_whole(table, frame, whole)
    assert not tables[0].equals(tables[1])
    gaps = frame["age"].isna()
    spread = np.mean([table["age"][gaps].std() for table in tables])
    assert spread == pytest.approx(whole["age"][gaps].std(), rel=0.15)
    stacked = imputer.sample(frame, draws=5, stacked=True)
    assert stacked[stacked[".imp"] == 0]["age"].isna().tolist() == gaps.tolist()
    assert stacked[stacked[".imp"] == 5]["age"].tolist() == tables[4]["age"].tolist()


def test_an_unordered_column_helps_to_predict(imputer, survey):
    frame = survey[1].iloc[:2].assign(region=["south", "north"])
    frame[[*QUESTIONS, "age"]] = frame[[*QUESTIONS, "age"]].mask(np.ones((2, 6), bool))
    south, north = imputer.predict_proba(frame)["smokes"][1]
    assert south > north + 0.2


def test_a_constant_column_is_filled_with_its_value(survey):
    frame = survey[1][:80].assign(consent=[1, None] * 40, fee=[0.37, None] * 40)
    imputer = pickle.loads(pickle.dumps(mmmf.OrdinalImputer(max_iter=8).fit(frame)))
    assert imputer.transform(frame)[["consent", "fee"]].eq([1, 0.37]).all(axis=None)


def test_a_pickle_names_only_public_classes(imputer):
    assert re.findall(rb"mmmf\.[a-z]\w*", pickle.dumps(imputer)) == []


def test_a_slider_and_an_unused_ordered_column_among_the_items(survey):
    frame = survey[1]
    slider = (frame["age"] + np.random.default_rng(0).random(400)).round(1)
    frame = frame[["trust"]].assign(slider=slider, unused=pd.Categorical([None] * 400, [], True))
    with pytest.warns(mmmf.MMMFWarning, match="nobody answered"):
        filled = mmmf.OrdinalImputer(items="*", max_iter=8).fit_transform(frame)
    assert filled["slider"].isin(slider.dropna()).all()


def test_a_code_for_no_answer_may_be_an_answer_on_a_longer_scale(survey):
    frame = survey[1][["trust", "happy"]].fillna({"trust": 9})
    imputer = mmmf.OrdinalImputer(impute=9, max_iter=8)
    with pytest.warns(mmmf.MMMFWarning, match=r"whose scale they are on \('happy'\)"):
        imputer.fit(frame)
    filled = imputer.set_params(levels={"happy": "0..10"}).fit_transform(frame)
    assert filled["happy"][frame["happy"] == 9].unique().tolist() == [9]
    assert filled["trust"].between(1, 5).all()


def test_what_it_learned_is_shown_by_question(imputer):
    assert (imputer.loadings_.iloc[:, 0] > 0.7).all()
    assert imputer.thresholds_.loc[QUESTIONS].count(axis=1).tolist() == [4, 4, 10, 1, 2]
    assert list(imputer.diagnostics_) == ["r_hat", "ess"]


def test_a_level_that_the_fit_never_saw_stays_as_it_is(imputer, survey):
    frame = survey[1][:5].assign(trust=6.0)
    assert imputer.transform(frame)["trust"].eq(6).all()
    with pytest.warns(mmmf.MMMFWarning, match="nearest level of trust.*99"):
        imputer.transform(frame.assign(trust=99.0))


def test_what_cannot_be_filled_is_named(survey):
    frame = survey[1][:80].assign(empty=np.nan, remark=[None, *(f"text {n}" for n in range(79))])
    with pytest.warns(mmmf.MMMFWarning) as caught:
        filled = mmmf.OrdinalImputer(covariates="remark", max_iter=20).fit_transform(frame)
    said = " ".join(str(warning.message) for warning in caught)
    assert "nobody answered them (1): empty" in said
    assert "as with free text (1): remark" in said
    assert filled.columns[filled.isna().any()].tolist() == ["empty", "remark"]


def test_a_code_or_words_in_no_order_are_refused(survey):
    with pytest.raises(mmmf.InputError, match=r"99.*`missing=`"):
        mmmf.OrdinalImputer().fit(survey[1].fillna({"trust": 99}))
    with pytest.raises(mmmf.InputError, match="levels="):
        mmmf.OrdinalImputer().fit(survey[1][["id", "region"]])


def test_it_beats_the_median_in_a_pipeline_on_people_it_has_not_seen(survey):
    whole, frame = survey

    def score(imputer):
        pipeline = make_pipeline(imputer, LinearRegression())
        return cross_val_score(pipeline, frame[QUESTIONS[:4]], whole["age"], cv=3).mean()

    assert score(mmmf.OrdinalImputer(max_iter=60)) > score(SimpleImputer(strategy="median"))


@estimator_checks.parametrize_with_checks([mmmf.OrdinalImputer(max_iter=24, rank=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:.*feature names")
@pytest.mark.parametrize(
    "name",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_transformer_get_feature_names_out_pandas",
        "check_dataframe_column_names_consistency",
    ],
)
def test_scikit_learns_checks_of_frames(name):
    getattr(estimator_checks, name)("OrdinalImputer", mmmf.OrdinalImputer(max_iter=24, rank=2))
