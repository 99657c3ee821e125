"""Every option that a message suggests works, or leads to another message that is truer."""

import re
import warnings
from ast import literal_eval

import numpy as np
import pandas as pd
import pytest

import mmmf
from mmmf.data import Ids, Scale
from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read_pairs, read_person, read_ratings

ADVICE = re.compile(r"`(\w+)=([^`]*)`")
LONG = {"user": 1, "item": 2, "rating": 3}
HEADER = "user,item,rating\n"


def rated(*values, header=HEADER):
    return header + "".join(f"u{n % 3},i{n // 3},{value}\n" for n, value in enumerate(values))


def dated(*dates):
    rows = (f"ann,i{n},{n + 1},{date}\n" for n, date in enumerate(dates))
    return "user,item,rating,date\n" + "".join(rows)


def survey(header, last=2, ids=12):
    rows = ([f"p{n % ids}", *(n * k % 5 + 1 for k in (1, 2, 3)), last + n % 3] for n in range(12))
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def ratings(path, **options):
    return len(read_ratings(path, **options))


def times(path, **options):
    return int(read_ratings(path, **options).to_frame().time.count())


def pairs(path, **options):
    return len(read_pairs(path, **options).users)


def person(path, **options):
    model = Ids([1, 2, 3]), Scale.of("0.5..5:0.5")
    return len(read_person(path, *model, **options).ratings)


def outcome(reader, path, options):
    """What was read, or else the refusal or the first warning."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return reader(path, **options)
        except (InputError, MMMFWarning) as error:
            return str(error)


# A table; the options that someone who knew it would give; those that they might try in error; and
# how many rows the right ones yield. A value of ... stands for the one that the message spells out.
CASES = [
    (ratings, rated(1, 2, 3, 4, 99), {"missing": 99}, {"levels": "1,2,3,4,99"}, 4),
    (ratings, rated(1, 2, 3, 4, 5, 3.7), {"missing": 3.7}, {"levels": "1..5:0.1"}, 5),
    (ratings, rated(1, 2, "two"), {"missing": "two"}, {"levels": "1,2,two"}, 2),
    (
        ratings,
        rated("bad", "good", "skip"),
        {"levels": "bad,good", "missing": "skip"},
        {"impute": "skip"},
        2,
    ),
    (ratings, rated(0, 0, 0, 1, 2), {"missing": ...}, {"levels": "0..2"}, 2),
    (
        ratings,
        rated(*(n * n / 97 for n in range(30))),
        {"bins": ...},
        {"levels": "0..9", "missing": 0, "rating": "rating"},
        30,
    ),
    (
        ratings,
        rated(1, 1, 2, 3, header="user,song,plays\n"),
        {"rating": "plays"},
        {"levels": "1..3"},
        4,
    ),
    (ratings, "user,item,taste,smell\nann,tea,1,2\n", {"rating": "smell"}, {"items": "taste"}, 1),
    (ratings, "user,item,rating,rating\nann,tea,1,2\n", {"rating": 4}, {"items": "item"}, 1),
    (ratings, "Heat,ann,1\nJaws,ann,3\nHeat,bo,2\n", {"user": ..., "item": ...}, {}, 3),
    (ratings, "a,b c,d\nHeat,ann,1\nJaws,ann,3\n", {"user": ..., "item": ...}, {}, 2),
    (
        ratings,
        "movieId,ann,bo,cy\n10,5,3,5\n20,4,2,1\n",
        {"users": "ann,bo,cy"},
        {"user": "ann", "rating": "bo"},
        6,
    ),
    (
        ratings,
        "Film,ann,bo\nHeat,5,3\nJaws,4,2\nUp,4,1\n",
        {"users": "ann,bo"},
        {"user": "ann", "item": "Film"},
        6,
    ),
    (
        ratings,
        "Name,Year,Rating\nHeat,1995,4\nJaws,1975,3\n",
        {},
        {"user": "Name", "items": "Rating"},
        None,
    ),
    (
        ratings,
        survey("id,Q1,Q2,Q3,age", last=47),
        {"items": "Q*"},
        {"covariates": "age", **LONG},
        36,
    ),
    (ratings, survey("id,Q1,Q2,Q3,sex"), {"covariates": "sex"}, {"items": "Q*", **LONG}, 36),
    (ratings, survey("id,Q1,Q2,Q3,shift"), {"items": "Q*"}, {"covariates": "shift"}, 36),
    (ratings, survey("user,Q1,Q2,Q3,id", ids=2), {}, LONG, None),
    (ratings, "id,Q1,Q2\na,1,2\nb,3,99\nc,4,5\nd,2,1\n", {"missing": 99}, {"levels": "1..99"}, 7),
    (
        ratings,
        "id,Q1,Q2\na,Good,Bad\nb,Bad,Skip\n",
        {"levels": "Bad,Good", "missing": "Skip"},
        {"impute": "Skip"},
        3,
    ),
    (ratings, "1,2,3,4,5\n2,4,1,5,3\n3,1,5,2,4\n", {"header": ...}, {}, 15),
    (
        ratings,
        "".join(f"{n + 1},u{n % 4},i{n // 4},{n % 3}\n" for n in range(12)),
        {"user": 2, "item": 3, "rating": 4},
        {"items": "4"},
        12,
    ),
    (times, dated("01/02/2024", "03/04/2024"), {"time_format": ...}, {}, 2),
    (times, dated('"09 12, 2009"', '"11 3, 2013"'), {"time_format": ...}, {}, 2),
    (
        ratings,
        "id,question,answer\na,Q1,Good\na,R,4\n",
        {"levels": {"Q1*": "Bad,Good"}},
        {"missing": "Good", "impute": "Good"},
        2,
    ),
    (times, dated("1-2-24", "3-4-24"), {"time_format": ...}, {}, 2),
    (
        times,
        dated("01/02/2024 10:30", "03/04/2024", "3/4/2024 1:02:03 PM"),
        {"time_format": ...},
        {},
        3,
    ),
    (times, dated("24/01/05", "24/02/17"), {"time_format": ...}, {}, 2),
    (times, dated("2024年1月5日", "2024年2月6日"), {"time_format": "%Y年%m月%d日"}, {}, 2),
    (pairs, "Id,u,i\n1,20,30\n2,20,31\n", {"user": "u", "item": "i"}, {}, 2),
    (person, "item,rating\n1,9\n2,4\n", {"levels": ...}, {}, 2),
    (person, "item,rating\n1,0\n2,4\n", {"missing": ...}, {}, 1),
    (person, "item,rating\n1,0\n2,7\n3,10\n", {"levels": ..., "missing": ...}, {}, 2),
    (person, "item,rating\n1,85\n2,40\n", {"levels": ...}, {}, 2),
    (person, "item,rating\n1,3.7\n2,4.2\n", {"levels": ...}, {}, 2),
    (person, "item,rating\n1,good\n2,bad\n", {"levels": "bad,good"}, {"missing": "good"}, 2),
    (person, "title,rating\nHeat,4\n", {"titles": {1: "Heat (1995)"}}, {}, 1),
]


@pytest.mark.parametrize(("reader", "text", "right", "others", "size"), CASES)
def test_following_the_advice(reader, text, right, others, size, file):
    path = file(text)
    message = outcome(reader, path, {})
    advised = dict(reversed(ADVICE.findall(message)))
    assert advised.keys() == {*right, *others}

    def given(name, value):
        if value is not ...:
            return value
        return literal_eval(advised[name])

    right = {name: given(name, value) for name, value in right.items()}
    if right:
        assert outcome(reader, path, right) == size
    for name, value in others.items():
        result = outcome(reader, path, {name: value})
        assert result != message or outcome(reader, path, others) != message


def questionnaire():
    """Four questions from 1 to 4 with gaps, and a trait that lies behind them."""
    rng = np.random.default_rng(0)
    trait = rng.normal(size=150)
    answers = np.digitize(trait[:, None] + rng.normal(0, 0.5, (150, 4)), [-1, 0, 1]) + 1.0
    return pd.DataFrame(answers, columns=["Q1", "Q2", "Q3", "Q4"]), np.digitize(trait, [-0.5, 0.5])


FRAME, THIRDS = questionnaire()
EVERY_NINTH = np.arange(150) % 9 == 0
MOODS = np.array(["Low", "Mid", "High"])[THIRDS]
PARTIES = FRAME.assign(x=np.array([1, 3, 2])[THIRDS])


def with_code(code, columns="x"):
    frame = FRAME.assign(x=FRAME.Q1[::-1].to_numpy() if columns == "x" else FRAME.Q1)
    frame = frame.astype({"x": object}) if isinstance(code, str) else frame
    for shift, name in enumerate(frame[[columns] if columns == "x" else frame.columns]):
        frame.loc[np.roll(EVERY_NINTH, shift), name] = code
    return frame


def imputed(frame, **options):
    """The imputer's message about the frame, or else the values of its column x once filled."""
    frame = frame.assign(x=frame.x.mask(np.arange(150) % 10 == 5))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*(R-hat|sweeps)")
        try:
            return set(mmmf.OrdinalImputer(max_iter=4, **options).fit_transform(frame).x)
        except (InputError, MMMFWarning) as error:
            return str(error)


@pytest.mark.parametrize(
    ("frame", "options", "values"),
    [
        (with_code(99), {"missing": 99}, {1, 2, 3, 4, 99}),
        (with_code("Refused"), {"missing": "Refused"}, {1, 2, 3, 4, "Refused"}),
        (with_code(5, "all"), {"impute": ...}, {1, 2, 3, 4}),
        (with_code("N/A"), {"missing": ...}, {1, 2, 3, 4, "N/A"}),
        (PARTIES, {"nominal": ...}, {1, 2, 3}),
        (PARTIES, {"levels": ...}, {1, 2, 3}),
        (FRAME.assign(x=MOODS, y=MOODS), {"levels": {"x,y": "Low,Mid,High"}}, set(MOODS)),
    ],
)
def test_following_the_imputers_advice(frame, options, values):
    advised = dict(ADVICE.findall(imputed(frame))[::-1])
    assert options.keys() <= advised.keys() <= mmmf.OrdinalImputer().get_params().keys()
    given = {k: literal_eval(advised[k]) if v is ... else v for k, v in options.items()}
    assert imputed(frame, **given) == values


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ({"Q1": 4.25, "Q2": 1}, [4.5, 1]),
        ({"Q1": 3.7, "Q2": 2.1}, [3.5, 2]),
        ({"Q1": 9, "Q2": 4}, [4.5, 2]),
        ({"Q1": 85, "Q2": 0, "Q3": 40}, [4.5, None, 2.5]),
    ],
)
def test_following_the_advice_of_fold_in(given, meant):
    model = mmmf.MMMF(levels="0.5..5:0.5", max_iter=2, regularization=5).fit(FRAME)
    with pytest.raises(InputError) as refusal:
        model.fold_in(given, user="new")
    advised = {name: literal_eval(text) for name, text in ADVICE.findall(str(refusal.value))}
    row = model.fold_in(given, user="new", **advised).fill().loc["new"]
    assert all(row[item] == level for item, level in zip(given, meant, strict=True) if level)
