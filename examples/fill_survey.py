"""Fill the gaps in a survey: check that it can be done, fill once, and draw tables for analysis.

    python examples/fill_survey.py [-o FOLDER]
    python examples/fill_survey.py bfi.csv --items "[ACENO][1-5]" [-o FOLDER]

The best guess for each gap is the median, but a table of best guesses has too little variance. For
statistics, analyse several tables drawn from the posterior and pool the results by Rubin's rules.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import mmmf


def synthetic_survey(people: int = 600) -> pd.DataFrame:
    """Five questions on each of three traits, answered from 1 to 5, with a quarter left blank."""
    rng = np.random.default_rng(0)
    opinions = np.repeat(rng.normal(size=(people, 3)), 5, axis=1) + rng.normal(0, 0.7, (people, 15))
    answers = np.digitize(opinions + rng.normal(0, 0.4, 15), [-1.5, -0.5, 0.5, 1.5]) + 1
    table = pd.DataFrame(answers, columns=[f"Q{number}" for number in range(1, 16)])
    return table.mask(rng.random(table.shape) < 0.25)


def pooled_means(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Each question's mean, with a standard error that also counts the doubt about the gaps."""
    means = pd.DataFrame([table.mean() for table in tables])
    within = pd.DataFrame([table.sem() ** 2 for table in tables]).mean()
    error = np.sqrt(within + (1 + 1 / len(tables)) * means.var())
    return pd.DataFrame({"mean": means.mean(), "standard error": error})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("survey", nargs="?", help="a row per person and a column per question")
    parser.add_argument("--items", help="the question columns, as names or patterns")
    parser.add_argument("--levels", help="the answers from lowest to highest")
    parser.add_argument("--missing", help="the values that mean no answer")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("-o", "--output", type=Path, help="a folder for the filled tables")
    options = parser.parse_args()
    answers = mmmf.read_ratings(
        options.survey or synthetic_survey(),
        items=options.items,
        levels=options.levels,
        missing=options.missing,
    )

    check = mmmf.cross_evaluate(mmmf.BayesianMMMF(), answers)
    print(
        f"Hidden answers are guessed {check.mae:.2f} off on average;"
        f" each question's median is {check.baselines['item median'].mae:.2f} off.\n"
    )

    model = mmmf.BayesianMMMF().fit(answers)
    best, draws = model.fill(), model.fill(draws=options.draws)

    number = dict(zip(answers.scale.labels, answers.scale.values, strict=True)).get  # for words
    numeric_draws = [table.map(number) for table in draws]
    summary = pooled_means(numeric_draws)
    summary["variance: given"] = pd.Series(answers.values).groupby(answers.to_frame()["item"]).var()
    summary["best guesses"] = best.map(number).var()
    summary["draws"] = sum(table.var() for table in numeric_draws) / len(draws)
    print(summary.round(3).to_string())

    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
        best.to_csv(options.output / "filled.csv")
        for count, table in enumerate(draws, 1):
            table.to_csv(options.output / f"draw-{count}.csv")


if __name__ == "__main__":
    main()
