"""`mmmf fill` on questionnaires."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run, table

import mmmf

QUICK = "--max-iter", 24
OPTIONS = *QUICK, "--covariates", "age,region", "--item-levels", "mood=Low,Mid,High"
OPTIONS += "--impute", "Refused"


@pytest.fixture
def survey(tmp_path, monkeypatch):
    """The frame that survey.csv holds, with its one `Refused` blank."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    trait = rng.normal(size=(150, 1)) + rng.normal(0, 0.6, (150, 5))
    frame = pd.DataFrame(
        {
            "happy": np.digitize(trait[:, 0], np.linspace(-1.5, 1.5, 10)),
            "trust": np.digitize(trait[:, 1], [-1, -0.3, 0.3, 1]) + 1,
            "smokes": np.where(trait[:, 2] > 0.5, "Yes", "No"),
            "mood": np.array(["Low", "Mid", "High"])[np.digitize(trait[:, 3], [-0.5, 0.5])],
            "age": (45 + 12 * trait[:, 4]).round().astype(int),
            "region": rng.choice(["north", "south", "west"], 150),
        }
    ).convert_dtypes()
    frame = frame.mask(rng.random(frame.shape) < 0.2)
    frame.insert(0, "id", [f"p{150 - number}" for number in range(150)])
    frame.loc[3, "mood"] = "Refused"
    frame.to_csv("survey.csv", index=False)
    return pd.read_csv("survey.csv", na_values="Refused")


def check_filled(filled, survey):
    pd.testing.assert_frame_equal(filled.where(survey.notna()), survey, check_dtype=False)
    assert set(filled["region"]) == set(survey["region"].dropna())
    for name in survey.columns[:-1]:
        assert filled[name].isin(survey[name].dropna()).all()


def test_each_gap_gets_an_answer_of_its_own_column(survey):
    said = run("fill", "survey.csv", *OPTIONS, "-o", "filled.csv").stderr
    check_filled(pd.read_csv("filled.csv"), survey)
    assert "Left" not in said
    assert "--random-sample" not in said


@pytest.mark.parametrize("name", ["all.csv", "all.parquet"])
def test_stacked_draws_come_under_the_table_with_its_gaps(survey, name):
    run("fill", "survey.csv", *OPTIONS, "--draws", 2, "--stacked", "-o", name)
    stacked = (pd.read_csv if name == "all.csv" else pd.read_parquet)(name).replace("", None)
    first, *draws = (rows.drop(columns=[".imp", ".id"]) for _, rows in stacked.groupby(".imp"))
    assert first.isna().equals(survey.isna())
    assert stacked[".id"].tolist() == [*range(1, 151)] * 3
    assert not np.array_equal(draws[0]["age"], draws[1]["age"])
    check_filled(draws[1].reset_index(drop=True).fillna(np.nan), survey)


def test_mice_reads_the_stacked_draws_and_pools_them_as_we_do(survey):
    probe = ["Rscript", "-e", "library(mice)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs R with mice")
    run("fill", "survey.csv", *OPTIONS, "--draws", 4, "--stacked", "-o", "all.csv")
    script = """library(mice); options(digits = 15)
        imputed <- as.mids(read.csv("all.csv", stringsAsFactors = TRUE))
        fits <- with(imputed, lm(age * (smokes == "Yes") ~ 1))
        cat(unlist(pool(fits)$pooled[c("estimate", "t", "df", "fmi")]))"""
    printed = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True)
    drawn = pd.read_csv("all.csv").query("`.imp` > 0")
    values = (drawn["age"] * (drawn["smokes"] == "Yes")).groupby(drawn[".imp"])
    pooled = mmmf.pool(values.mean(), values.sem() ** 2, df=149)
    theirs = [float(number) for number in printed.stdout.split()]
    assert pooled[["estimate", "total", "df", "fmi"]].tolist() == pytest.approx(theirs)


def test_a_long_table_is_stacked_too(survey):
    long = survey.melt("id", ["happy", "trust"], "item", "rating").dropna()
    long.rename(columns={"id": "user"}).to_csv("long.csv", index=False)
    stacked = table("fill", "long.csv", *QUICK, "--draws", 2, "--stacked")
    size = 2 * long["id"].nunique()
    assert stacked.groupby(".imp")["rating"].count().tolist() == [len(long), size, size]
    assert "--draws" in refusal("fill", "long.csv", "--stacked")


def test_means_lie_within_each_questions_scale(survey):
    options = "survey.csv", *QUICK, "--rule", "mean"
    filled = table("fill", *options, "--items", "happy,trust", "--covariates", "age")
    means = filled["trust"][survey["trust"].isna()]
    assert means.between(1, 5).all()
    assert (means % 1 > 0).all()
    assert filled["age"].isin(survey["age"].dropna()).all()
    assert "no mean" in refusal("fill", *options, "--items", "happy,smokes")


def test_a_table_with_a_row_for_each_item_comes_back_so(survey):
    pd.DataFrame({"film": [*"abc"], "ann": [5, None, 1], "bo": [4, None, None]}).to_csv(
        "films.csv", index=False
    )
    result = run("fill", "films.csv", "--users", "ann,bo", "--levels", "1..5", *QUICK)
    assert result.stdout.splitlines()[:3] == ["film,ann,bo", "a,5.0,4.0", "b,,"]
    assert result.stdout.splitlines()[3][-1] in "12345"
    assert "nobody answered them (1): b" in result.stderr


def test_a_column_may_have_only_one_shift(survey):
    shifts = "--delta", "trust=1", "--delta", "trust = -1"
    said = refusal("fill", "survey.csv", *OPTIONS, "--draws", 2, "--stacked", *shifts)
    assert "--delta names 'trust' twice" in said


def test_a_table_of_nominal_columns_is_refused_with_a_way_out(tmp_path):
    names = {"party": ["Lab", "Con", "Lib", ""], "sex": ["F", "M"], "region": ["N", "S", "W"]}
    rng, path = np.random.default_rng(0), tmp_path / "names.csv"
    pd.DataFrame({k: rng.choice(v, 100) for k, v in names.items()}).to_csv(path, index=False)
    for command in "fill", "info":
        assert "cannot model nominal columns alone" in refusal(command, path)
    assert "two values" in refusal("fill", path, "--nominal", "party,sex,region")
    assert table("fill", path, *QUICK, "--item-levels", "sex=F,M")["party"].notna().all()
