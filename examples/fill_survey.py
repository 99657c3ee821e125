"""A whole analysis of a survey with gaps: from a file with mixed scales to a pooled regression.

    python examples/fill_survey.py [-o FOLDER]

The survey is made up, so that the answer is known. How does happiness depend on health and on
smoking? People who trust others little are unhappier, and skip more questions. That biases an
analysis of just those who answered, and best guesses give intervals that are too narrow.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import mmmf

HEALTH = ["Poor", "Fair", "Good", "Excellent"]
READING = {
    "items": "happy,calm,trust,health,energy,smokes",
    "covariates": "age,region",
    "levels": {"health": HEALTH},  # the other scales are found from the answers
    "impute": "Refused",
}


def made_up_survey(people: int = 1500) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What people would have said, and what they did say."""
    rng = np.random.default_rng(0)
    age, region = rng.integers(18, 85, people), rng.choice(["North", "South", "West"], people)
    body = rng.normal(size=people) - (age - 50) / 40
    mood = 0.4 * body + rng.normal(size=people) + 0.4 * (region == "South")

    def answers(trait: np.ndarray, thresholds: list[float] | np.ndarray) -> np.ndarray:
        return np.digitize(trait + rng.normal(0, 0.6, people), thresholds)

    whole = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(people)],
            "age": age,
            "region": region,
            "happy": answers(mood, np.linspace(-2.4, 1.8, 10)),
            "calm": answers(mood, [-1.5, -0.5, 0.4, 1.4]) + 1,
            "trust": answers(mood, [-1, -0.2, 0.6, 1.6]) + 1,
            "health": np.array(HEALTH)[answers(body, [-1.3, -0.3, 1])],
            "energy": answers(body, [-1.5, -0.5, 0.5, 1.5]) + 1,
            "smokes": np.array(["No", "Yes"])[answers(-0.5 * body, [0.6])],
        }
    )
    said = whole.astype(object)
    for column, mark in {"happy": None, "health": "Refused", "smokes": None, "age": None}.items():
        said.loc[rng.random(people) < np.where(whole["trust"] <= 2, 0.45, 0.08), column] = mark
    return whole, said


def regression(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The least-squares coefficients of happiness, and their variances. Any library would do."""
    health = table["health"].map(HEALTH.index)
    X = pd.DataFrame({"intercept": 1, "health": health, "smokes": table["smokes"] == "Yes"})
    inverse = np.linalg.inv((X := X.astype(float)).T @ X)
    coefficients = pd.Series(inverse @ (X.T @ table["happy"]), X.columns)
    residuals = table["happy"] - X @ coefficients
    noise = residuals @ residuals / (len(X) - X.shape[1])
    return coefficients, pd.Series(noise * inverse.diagonal(), X.columns)


def analyse(folder: Path) -> None:
    whole, said = made_up_survey()
    said.to_csv(path := folder / "survey.csv", index=False)

    answers = mmmf.read_ratings(path, **READING)
    check = mmmf.cross_evaluate(mmmf.BayesianMMMF(), answers)
    print(f"The scales are {answers.scale}.")
    print(
        f"Hidden answers are guessed {check.mae:.2f} off on average;"
        f" each question's median is {check.baselines['item median'].mae:.2f} off.\n"
    )

    survey = pd.read_csv(path)
    imputer = mmmf.OrdinalImputer(**READING).fit(survey)
    print(imputer.loadings_.join(imputer.diagnostics_).round(2).to_string(na_rep=""), end="\n\n")

    estimates, variances = zip(*map(regression, imputer.sample(survey, draws=20)), strict=True)
    pooled = mmmf.pool(estimates, variances, df=len(survey) - 3)
    print(pooled[["estimate", "std_error", "low", "high", "df", "fmi"]].round(3), end="\n\n")

    best = imputer.transform(survey)
    best.to_csv(folder / "filled.csv", index=False)
    answered = survey.replace("Refused", None).dropna(subset=["happy", "health", "smokes"])
    tables = {"no gaps": whole, "those who answered": answered, "best guesses": best}
    others = {name: regression(table)[0] for name, table in tables.items()}
    print(pd.DataFrame(others | {"pooled": pooled["estimate"]}).T.round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", type=Path, help="a folder for survey.csv and filled.csv")
    with TemporaryDirectory() as scratch:
        folder = parser.parse_args().output or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        analyse(folder)


if __name__ == "__main__":
    main()
