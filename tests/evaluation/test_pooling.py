import numpy as np
import pandas as pd
import pytest

import mmmf

ESTIMATES = pd.DataFrame({"a": [1.2, 1.5, 0.9, 1.35], "b": [-0.31, -0.3, -0.33, -0.29], "c": 2.0})
VARIANCES = pd.DataFrame(
    {"a": [0.04, 0.05, 0.045, 0.06], "b": [0.02, 0.021, 0.019, 0.02], "c": 0.5}
)
# What mice 3.19.0 gives for these: pool.table(w, dfcom = df, type = "all").
MICE = {
    None: {
        "low": [0.396375548766164, -0.587231914834696, 0.614096175650322],
        "p_value": [0.00974408035470421, 0.03120276579332177, 0.00467773498104727],
        "df": [7.62524081632653, 9360.06122448976748, np.inf],
        "fmi": [0.6974051143236314, 0.0181125945156862, 0],
    },
    25: {
        "estimate": [1.2375, -0.3075, 2],
        "std_error": [0.361636903537236, 0.142704531579531, 0.707106781186548],
        "high": [2.2363682548554782, -0.0121086970141804, 3.462015044892726],
        "p_value": [0.02618055474286611, 0.04200987540940992, 0.00947432536141609],
        "df": [4.05341543304988, 22.74328793285056, 23.21428571428572],
        "riv": [1.6826923076923077, 0.0182291666666667, 0],
        "lambda": [0.6272401433691756, 0.0179028132992328, 0],
        "fmi": [0.7329364149610061, 0.0942020948255471, 0.0762942779291553],
    },
}


@pytest.mark.parametrize("df", MICE)
def test_it_agrees_with_mice(df):
    pooled, expected = mmmf.pool(ESTIMATES, VARIANCES, df), pd.DataFrame(MICE[df], list("abc"))
    pd.testing.assert_frame_equal(pooled[expected.columns], expected, rtol=1e-9)


def test_numbers_vectors_and_covariances_give_the_same():
    whole = mmmf.pool(ESTIMATES, VARIANCES)
    assert mmmf.pool(ESTIMATES["a"], list(VARIANCES["a"])).to_dict() == whole.loc["a"].to_dict()
    rows = [row for _, row in ESTIMATES.iterrows()]
    assert mmmf.pool(rows, [np.diag(row) + 0.0 for row in VARIANCES.to_numpy()]).equals(whole)
    assert mmmf.pool(rows, VARIANCES[["c", "a", "b"]]).equals(whole)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1], [1]), "at least 2"),
        (([1, 2], [1]), "shapes"),
        (([1, 2], [1, -1]), "negative"),
        (([1, np.nan], [1, 1]), "missing"),
        ((["a", "b"], [1, 1]), "numbers"),
        ((1, 1), "numbers"),
        (([1, 2], [1, 1], 0), "degrees of freedom"),
        (
            (ESTIMATES, VARIANCES.rename(columns=str.upper)),
            "named differently: only the estimates have",
        ),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(mmmf.InputError, match=message):
        mmmf.pool(*arguments)


TERMS = ESTIMATES[["a", "b"]]
COVARIANCES = [np.array([[a, 0.01], [0.01, b]]) for a, b in VARIANCES[["a", "b"]].to_numpy()]


# From mitml:::.D1, which does the work of mice::D1 3.19.0, on the first m tables.
@pytest.mark.parametrize(
    ("m", "df", "expected"),
    [
        (4, None, [12.9391707460926, 2, 10.104951808486, 0.00163388968138996, 0.892299107142857]),
        (4, 25, [12.9391707460926, 2, 5.17860454986108, 0.00967526023667419, 0.892299107142857]),
        (3, np.inf, [10.4617360041089, 2, 8.64423016260911, 0.00491582190423202, 1.43375]),
        (3, 25, [10.4617360041089, 2, 4, 0.02575745192654, 1.43375]),
        # Here mice has no answer, so this is its answer for a large sample.
        (2, 25, [16.6656484077499, 2, 7.43039873843162, 0.00179298051070082, 0.815881458966565]),
    ],
)
def test_the_joint_test_agrees_with_mice(m, df, expected):
    result = mmmf.pool_test(TERMS[:m], COVARIANCES[:m], df)
    assert list(result.index) == ["statistic", "df1", "df2", "p_value", "riv"]
    np.testing.assert_allclose(result, expected, rtol=1e-9)


def test_the_joint_test_matches_covariances_to_terms_by_name():
    named = (pd.DataFrame(one, list("ab"), list("ab")).iloc[::-1, ::-1] for one in COVARIANCES)
    assert mmmf.pool_test(TERMS, named).equals(mmmf.pool_test(TERMS, COVARIANCES))


def test_the_joint_test_of_one_term_that_no_gap_touches_is_the_usual_one():
    result = mmmf.pool_test(ESTIMATES["c"], VARIANCES["c"])
    assert result["p_value"] == pytest.approx(MICE[None]["p_value"][2])


@pytest.mark.parametrize(
    ("variances", "message"),
    [(VARIANCES[["a", "b"]], "2 × 2 covariance"), (4 * [np.ones((2, 2))], "not positive definite")],
)
def test_the_joint_test_needs_covariance_matrices_that_can_be_inverted(variances, message):
    with pytest.raises(mmmf.InputError, match=message):
        mmmf.pool_test(TERMS, variances)
