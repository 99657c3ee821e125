import numpy as np
import pandas as pd
import pytest

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read, read_ratings


def table(**counts):
    """A frame whose columns have these {answer: count}, and blanks after them."""
    return pd.DataFrame({q: pd.Series(np.repeat([*c], [*c.values()])) for q, c in counts.items()})


def scales(source, **options):
    ratings = read_ratings(source, **options)
    kinds = ratings.scale.kinds_of(ratings.items)
    return {q: ratings.scale.scales[k].names for q, k in zip(ratings.items.index, kinds)}  # noqa: B905


def names(low, high):
    return [str(level) for level in range(low, high + 1)]


FIVE = {1: 6, 2: 30, 3: 70, 4: 60, 5: 30}
OTHERS = {"smokes": {0: 40, 1: 150}, "happy": dict.fromkeys(range(11), 15)}


def test_each_question_gets_its_own_scale(cells):
    frame = table(trust=FIVE, walk={1: 20, 2: 50, 3: 120}, **OTHERS)
    expected = [names(1, 5), names(1, 3), names(0, 1), names(0, 10)]
    assert list(scales(frame).values()) == expected
    assert cells(read_ratings(frame)) == frame.stack().dropna().to_dict()


@pytest.mark.parametrize("others", [{}, OTHERS])
@pytest.mark.parametrize(
    "lacking", [{2: 15, 3: 60, 4: 80, 5: 40}, {1: 70, 2: 80, 3: 30, 4: 5}, {1: 9, 2: 9, 4: 9, 5: 9}]
)
def test_a_question_that_lacks_a_rare_level_is_on_its_neighbours_scale(lacking, others):
    found = scales(table(a=FIVE, b=lacking, c=FIVE, d=FIVE, **others))
    assert found["b"] == found["a"] == names(1, 5)


@pytest.mark.parametrize("people", [8, 30, 300])
def test_a_shared_scale_stays_shared(people):
    rng = np.random.default_rng(people)
    for _ in range(10):
        latent = rng.normal(3.4, 0.5, 30) + rng.normal(size=(people, 30))
        assert not read_ratings(latent.round().clip(1, 5), items="*").scale.is_mixed


def test_scales_with_the_same_ends_differ_by_their_steps():
    fine, rough = dict.fromkeys(range(0, 101, 25), 30), {0: 70, 100: 80}
    found = scales(table(a=fine, b=rough, c={0: 30, 1: 50, 2: 40, 4: 20, 7: 10}), items="*")
    assert (len(found["a"]), found["b"]) == (5, ["0", "100"])
    assert found["c"] == ["0", "1", "2", "4", "7"]


def test_a_code_is_not_hidden_by_a_longer_scale():
    with pytest.raises(InputError, match=r"column 'a'.* 9 does not fit"):
        read_ratings(table(a={**FIVE, 9: 4}, b=FIVE, **OTHERS))
    with pytest.warns(MMMFWarning, match="If 9 means no rating"):
        read_ratings(table(a={1: 60, 2: 60, 9: 9}, b=FIVE, **OTHERS))


def test_declared_scales_come_first_and_the_rest_are_found():
    frame = table(Q1a={1: 50, 2: 90}, Q1b=FIVE, mood={"Low": 9, "High": 9}, **OTHERS)
    found = scales(frame, levels={"Q1b": "0..5", "Q1*": "1..7", "mood": "Low,Mid,High"})
    assert [*map(len, found.values())] == [7, 6, 3, 2, 11]
    with pytest.raises(InputError, match=r"column 'Q1b'.* 4 is not on the scale 1 to 3"):
        read_ratings(frame, levels={"Q1*": "1..3"})
    with pytest.raises(InputError, match=r"no column like 'Z\*', which `levels=`"):
        read_ratings(frame, levels={"Z*": "1..3"})


def test_a_table_can_be_read_on_the_scales_of_another():
    scale = read_ratings(table(trust=FIVE, **OTHERS)).scale
    assert read_ratings(table(smokes={1: 2}, trust={5: 1}), levels=scale).scale is scale
    with pytest.raises(InputError, match=r"'smokes'.* 3 is not on the scale 0, 1"):
        read_ratings(table(smokes={3: 2}, trust={5: 1}), levels=scale, items="*")


def test_yes_and_no_need_no_declaring():
    assert scales(table(a=FIVE, b=FIVE, c={"yes": 9, "No": 9}, d=FIVE))["c"] == ["No", "yes"]


def test_words_of_several_scales_are_listed_by_question():
    mood, often = {"Low": 9, "High": 9}, {"Never": 9, "Often": 9}
    with pytest.raises(InputError, match=r"'a', 'b': .*'Low'.*; in 'c', 'd': .*'Never'.*levels=\{"):
        read_ratings(table(a=mood, b=mood, c=often, d=often))


def test_ordered_categories_keep_their_orders_or_are_refused():
    def ordered(*levels):
        return pd.Categorical([*levels[:2], None], levels, ordered=True)

    frame = pd.DataFrame({"a": ordered("lo", "mid", "hi"), "b": ordered("no", "lo", "yes")})
    assert scales(frame, items="*") == {"a": ["lo", "mid", "hi"], "b": ["no", "lo", "yes"]}
    with pytest.raises(InputError, match=r"'a', 'c' put the levels .* in different orders"):
        read_ratings(frame.assign(c=ordered("hi", "mid", "lo")), items="*")


def test_a_row_for_each_item(file, cells):
    path = file("filmId,ann,bo\n10,5,3\n20,,2\n30,4,1\n")
    reading = read(path, users="ann,bo")
    assert reading.ratings.shape == (2, 3)
    assert cells(reading.ratings)["bo", 20] == 2
    assert [*map(list, reading.wide.blanks[:2])] == [["ann"], [20]]
    with pytest.warns(MMMFWarning, match=r"'filmId' holds the users.*`users=`"):
        read(path, items="ann,bo")


def test_a_level_that_was_lent_is_among_the_guesses():
    reading = read(table(a=FIVE, b={1: 70, 2: 80, 3: 30, 4: 5}, c=FIVE, d=FIVE))
    assert [g.samples for g in reading.interpretation.guesses if "short of" in g.what] == [["b"]]
