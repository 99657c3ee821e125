"""A column's kind comes from its cells, and an order is tested against the other columns."""

import json

import numpy as np
import pandas as pd
import pytest
from command_line import run
from scipy.optimize import isotonic_regression

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read, read_ratings
from mmmf.io.infer import order
from mmmf.io.infer.kinds import Kind

N = 400
RNG = np.random.default_rng(0)
TRAIT, SCHOOL = RNG.normal(size=N), RNG.integers(0, 30, N)
TRAIT += RNG.normal(size=30)[SCHOOL]
QUESTIONS = pd.DataFrame(
    (3 + TRAIT[:, None] * [1, 1, -1, 1] * 0.7 + RNG.normal(0, 0.7, (N, 4))).round().clip(1, 5),
    columns=["Q1", "Q2", "Q3", "Q4"],
)
THIRDS = np.digitize(TRAIT + RNG.normal(0, 0.5, N), [-0.6, 0.6])


def kind_of(values, name="x", **options):
    frame = QUESTIONS.assign(**{name: values})
    return {own.name: kind for own, kind in read(frame, whole=True, **options).kinds}[name]


@pytest.mark.parametrize("name", ["x", "party_id", "region", "age"])
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (THIRDS + 1, Kind.ORDERED),
        (THIRDS * 50, Kind.ORDERED),
        (np.where(TRAIT > 0, "Yes", "No"), Kind.ORDERED),
        (np.array([0, 5, 10, 20, 40])[QUESTIONS.Q1.astype(int) - 1], Kind.QUANTITY),
        (np.minimum(RNG.geometric(0.45, N) - 1, 5) + 30 * (np.arange(N) == 7), Kind.QUANTITY),
        (RNG.choice(["north", "south", "west"], N), Kind.NOMINAL),
        (pd.Categorical(THIRDS), Kind.NOMINAL),
        ([f"remark {n % 300}" for n in range(N)], Kind.ASIDE),
        (pd.to_datetime(THIRDS, unit="D"), Kind.ASIDE),
        (np.arange(N) % 300, Kind.ID),
    ],
)
def test_the_cells_decide_and_not_the_name(values, kind, name):
    assert kind_of(values, name) is kind


@pytest.mark.parametrize("codes", [np.array([1, 3, 2])[THIRDS], SCHOOL * 3])
def test_codes_that_do_not_behave_as_ordered_are_nominal_and_said_so(codes):
    with pytest.warns(MMMFWarning, match=r"""no order \('x'\).*`nominal="x"`"""):
        assert kind_of(codes) is Kind.NOMINAL
    assert kind_of(codes, nominal="x") is Kind.NOMINAL
    assert kind_of(codes, levels={"x": "0..90"}) is Kind.ORDERED


def test_a_quantity_that_rises_and_falls_smoothly_keeps_its_order():
    age = 45 + RNG.choice([-1, 1], N) * (TRAIT - TRAIT.min()) * 4
    assert kind_of(age.round()) is Kind.QUANTITY


def test_a_first_column_with_no_repeats_is_an_income_unless_it_numbers_the_rows():
    income = RNG.choice(100_000, N, replace=False)
    for values, taken in (income, "covariates"), (np.sort(income), "user"):
        frame = pd.concat([pd.Series(values, name="x"), QUESTIONS], axis=1)
        assert "x" in read(frame, whole=True).interpretation.columns[taken]


@pytest.mark.parametrize("strays", [[99] * 40, [97, 98, 99, -9] * 9, [44]])
def test_a_question_with_codes_or_a_typo_is_refused_and_is_no_quantity(strays):
    with pytest.raises(InputError, match=r"column 'x'.*does not fit|no clear scale"):
        kind_of(np.r_[strays, QUESTIONS.Q1[len(strays) :]])


def test_free_text_cannot_be_declared_nominal():
    frame = pd.DataFrame({"a": [1, 2] * 600, "b": [2, 1] * 600, "said": map(str, range(1200))})
    with pytest.raises(InputError, match="'said' has 1,200 different values"):
        read(frame, nominal="said")
    with pytest.raises(InputError, match="no column like 'party', which `nominal=`"):
        read(frame, nominal="party")


def test_info_says_how_each_column_is_treated(tmp_path):
    others = {"pay": RNG.lognormal(9, 1, N), "party": np.array([1, 3, 2])[THIRDS], "n": range(N)}
    QUESTIONS.assign(**others).to_csv(path := tmp_path / "survey.csv", index=False)
    with pytest.warns(MMMFWarning):
        read(path, whole=True)
    result = run("info", path, "--json")
    assert json.loads(result.stdout)["kinds"] == {
        "ordered": list(QUESTIONS),
        "continuous or count": ["pay"],
        "nominal": ["party"],
        "id": ["n"],
    }
    assert "'pay' is off the scale" in result.stderr


def test_a_panel_that_rates_good_and_poor_things_has_one_scale():
    ratings = (np.linspace(1, 5, 40) + RNG.normal(0, 0.5, (30, 40))).round().clip(1, 5)
    assert str(read_ratings(ratings).scale) == "1 to 5"


def test_the_nearest_rising_means_are_scipys():
    means, counts = RNG.normal(size=12), RNG.integers(1, 9, 12)
    expected = isotonic_regression(means, weights=counts).x
    np.testing.assert_allclose(order._isotonic(means, counts), expected)


def test_a_table_of_names_alone_is_refused():
    frame = pd.DataFrame({pair: RNG.choice(list(pair), 50) for pair in ("ab", "cd", "ef", "gh")})
    with pytest.raises(InputError, match="no column holds numbers"):
        read(frame, whole=True)


def test_numbers_that_all_round_to_zero_are_a_quantity():
    assert kind_of(TRAIT * 1e-7) is Kind.QUANTITY
