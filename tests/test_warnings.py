"""A warning points at the line of the user's program that caused it, however deep it arose."""

import pandas as pd
import pytest

import mmmf

TABLE = mmmf.datasets.sample().to_frame()[["user", "item", "rating"]][:600]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mmmf.MMMF(2).fit(pd.concat([TABLE, TABLE[:1]])), "1 repeated rating"),
        (lambda: mmmf.MMMF(2).fit(TABLE.set_axis(["a", "b", "c"], axis=1)), "guessed that"),
        (lambda: mmmf.MMMF(2).fit(TABLE, events=[(1, "unheard of")]), "events' items"),
        (lambda: mmmf.MMMF(2).fit(TABLE).recommend("stranger"), "stranger"),
        (lambda: mmmf.MMMF(2).fit(TABLE).forget(users=["stranger"]), "stranger"),
        (
            lambda: mmmf.item_scores([*zip("aabbccdd", "ABABCDCD", [1, 2] * 4, strict=True)]),
            "groups",
        ),
    ],
)
def test_a_warning_points_at_the_users_line(call, message):
    with pytest.warns(mmmf.MMMFWarning, match=message) as said:
        call()
    assert {(one.filename, one.lineno) for one in said} == {
        (__file__, call.__code__.co_firstlineno)
    }
