"""No cell is taken for an answer, or for none, without a word."""

import numpy as np
import pandas as pd
import pytest

import mmmf
from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read, read_ratings


def answers(n=200, seed=0, strength=1.0):
    """Six questions from 1 to 4, two of them worded the other way round."""
    rng = np.random.default_rng(seed)
    latent = strength * rng.normal(size=(n, 1)) * [1, -1, 1, 1, -1, 1] + rng.normal(0, 0.7, (n, 6))
    return pd.DataFrame(np.digitize(latent, [-1, 0, 1]) + 1.0, columns=[f"Q{k}" for k in range(6)])


def some(frame, share=0.08):
    return np.random.default_rng(1).random(frame.shape) < share


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("code", [0, 5])
def test_a_code_beside_the_scale_is_doubted(code, is_long):
    frame = answers()
    table = frame.mask(hidden := some(frame), code)
    table = table.reset_index(names="user").melt("user", value_name="rating") if is_long else table
    table = table.rename(columns={"variable": "question"})
    with pytest.warns(MMMFWarning, match=f"{code} is a level.*`impute={code}`"):
        read_ratings(table)
    assert len(read_ratings(table, impute=code)) == (~hidden).sum()
    assert len(read_ratings(table, levels="0..5")) == frame.size


@pytest.mark.parametrize("strength", [0, 0.3, 2])
def test_true_levels_are_not_doubted(strength):
    for seed, people in enumerate([35, 100, 1000] * 3):
        guesses = read(answers(people, seed, strength)).interpretation.guesses
        assert not any(guess.is_weak for guess in guesses)


def test_the_doubt_names_a_label_in_any_language(tmp_path):
    pyreadstat = pytest.importorskip("pyreadstat")
    frame, labels = answers(), dict(enumerate(["Ei", "Vähän", "Melko", "Paljon", "En osaa"], 1))
    labelled = dict.fromkeys(frame, labels)
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(frame.mask(some(frame), 5), path, variable_value_labels=labelled)
    with pytest.warns(MMMFWarning, match=r"5 \('En osaa'\) is a level"):
        read_ratings(path)
    notes = read(path, impute="En osaa").interpretation.notes
    assert notes == [f"gaps: {some(frame).sum()} coded 5 ('En osaa')"]


def test_each_spelling_of_no_answer_is_counted(file):
    path = file("id,A,B,C\na,1,N/A,N/A\nb,,2,-9\n,,,\nc,2,N/A,1\n")
    assert read(path, missing=-9).interpretation.notes[:2] == [
        "gaps: 3 'N/A', 1 blank",
        "no answer, and not to be filled: 1 coded -9",
    ]
    with pytest.warns(MMMFWarning, match=r"3 'N/A'.*`missing=.N/A.`"):
        read(path, missing=-9, whole=True)
    assert read(path, missing="-9,N/A", whole=True).wide.holes.sum() == 1


def test_none_among_words_is_a_word(file):
    path = file("id,A,B,C\na,None,Mild,Bad\nb,Mild,,None\nc,Bad,None,Mild\n")
    with pytest.raises(InputError, match=r"words found are.*'None'"):
        read_ratings(path)
    assert len(read_ratings(path, levels="None,Mild,Bad")) == 8
    with pytest.warns(MMMFWarning, match=r"3 'None'.*`levels=`"):
        read(path, levels="Mild,Bad", whole=True)


def test_none_among_numbers_is_not_filled_in_silence(file):
    path = file("id,A,B,C\na,None,1,2\nb,3,2,1\n")
    assert len(read_ratings(path)) == 5
    with pytest.warns(MMMFWarning, match=r"1 'None'.*`levels=`"):
        read(path, whole=True)
    assert not read(path, levels="None,1,2,3", whole=True).wide.holes.any()


def test_one_refusal_places_every_typo():
    frame = answers()
    frame.loc[20, "Q0"], frame.loc[50, "Q1"], frame.loc[80, "Q2"] = 33, 44, 12
    places = r"row 20, column 'Q0'.*33.*44.*row 50, column 'Q1'.*12.*row 80, column 'Q2'"
    with pytest.raises(InputError, match=places):
        read_ratings(frame)


@pytest.mark.parametrize("code", [-9, 999])
def test_a_code_among_ages_is_doubted(code):
    frame = answers().assign(age=np.r_[[code] * 3, np.random.default_rng(0).integers(18, 80, 197)])
    with pytest.warns(MMMFWarning, match=f"{code} is a value of 'age'.*`impute={code}`"):
        read(frame, whole=True)


def test_questions_that_were_never_answered_together_are_named():
    frame = answers().assign(Q0=lambda own: own.Q0[:100], Q1=lambda own: own.Q1[100:])
    with pytest.warns(MMMFWarning, match=": 'Q0' and 'Q1', since they were never answered"):
        read(frame, whole=True)
    read(frame.fillna(-1), missing=-1, whole=True)  # they were not asked, and are not filled


def test_a_questionnaire_is_not_read_as_ratings_of_its_courses():
    frame = answers().assign(course=[1, 2] * 100, term=[1, 1, 2, 2] * 50, overall=3)
    with pytest.raises(InputError, match=r"look like answers.*'overall'.*`items=`") as refusal:
        read_ratings(frame)
    assert "`user=`" not in str(refusal.value)
    with pytest.raises(InputError, match=r"only 4 of the 200 ratings.*`items=`"):
        read_ratings(frame, user="term", rating="Q0")


def test_levels_from_high_to_low_are_refused_where_there_is_a_best():
    frame = answers(40)
    ordered = frame.astype(pd.CategoricalDtype([4.0, 3.0, 2.0, 1.0], ordered=True))
    for table, levels in (frame, [4, 3, 2, 1]), (frame, {"Q1": "4,3,2,1"}), (ordered, None):
        with pytest.raises(InputError, match=r"high to low.*subtract each rating from 5"):
            read_ratings(table, levels=levels)
        assert len(read(table, levels=levels, whole=True).ratings) == frame.size


def test_options_for_the_scale_apply_to_ratings_that_were_read():
    ratings = read_ratings(frame := answers(40))
    assert str(read_ratings(ratings, levels={"Q0": "0..9"}).scale) == "0 to 9; 1 to 4"
    assert sorted(read_ratings(ratings, missing=1).values) == sorted(frame.values[frame > 1])


def test_ids_that_differ_only_in_width_are_warned_of():
    with pytest.warns(MMMFWarning, match="'１２' and '12' count as two"):
        read_ratings([("12", "a", 1), ("１２", "b", 2)])


def test_a_second_wave_without_ids_does_not_replace_the_first():
    first = answers(40)
    model = mmmf.MMMF(max_iter=2, regularization=5).fit(first.mask(some(first)))
    with pytest.raises(InputError, match=r"no ids.*earlier answers would be replaced"):
        model.update(answers(40, seed=1))
    assert model.update(first).fill().to_numpy().tolist() == first.to_numpy().tolist()
    assert len(model.update(answers(40, seed=1).set_axis(range(40, 80))).fill()) == 80


def test_covariates_join_features_whose_ids_are_text():
    frame = answers(40).assign(id=[f"p{n}" for n in range(40)], age=np.arange(40) ** 1.5)
    ratings, extra = read_ratings(frame, covariates="age"), frame[["id", "Q0"]][::-1]
    joined = mmmf.estimators.inputs.with_covariates(extra, ratings)
    assert joined.loc["p4"].tolist() == [frame.Q0[4], 8]
    assert len(mmmf.MMMF(max_iter=2).fit(ratings, user_features=extra).fill()) == 40
