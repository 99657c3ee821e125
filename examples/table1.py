"""Table 1 of Rennie and Srebro (2005), "Loss Functions for Preference Levels".

    python examples/table1.py [--splits 3] [--share 0.1] [--penalties logistic hinge]

The 200 users with the most ratings describe the 2,000 most rated films of MovieLens 1M. Each other
user gets a regression on those features. One of their ratings chooses λ, and another tests.
"""

import argparse
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import mmmf

CONSTRUCTIONS = ["multi-class", "immediate-threshold", "all-threshold"]
PENALTIES = ["modified-least-squares", "smooth-hinge", "logistic", "hinge"]
SHRUNK = "squared error, regularised intercept"  # it comes in as one more feature
OTHERS = {
    "ordistic": {"loss": "ordistic"},
    "squared error": {"loss": "squared"},
    SHRUNK: {"loss": "squared", "fit_intercept": False},
    "squared error, no intercept": {"loss": "squared", "fit_intercept": False},
}
# λ falls by half-decades, until two in a row have improved neither measure on validation.
LAMBDAS, PATIENCE = np.logspace(4, 0, 9), 2
PAPER_MAE = {
    "modified-least-squares": (0.7486, 0.7491, 0.6700),
    "smooth-hinge": (0.7433, 0.7628, 0.6702),
    "logistic": (0.7490, 0.7248, 0.6623),
}
PAPER_SQUARED_ERROR = "The paper's squared error: MAE 1.3368, zero-one error 0.7635."
MEASURES = {"MAE": np.abs, "Zero-one error": lambda misses: (misses != 0).astype(float)}


class Split(NamedTuple):
    train: mmmf.Ratings
    validation: pd.DataFrame
    test: pd.DataFrame


def describe_films(table: pd.DataFrame, n_users: int, n_films: int) -> tuple[pd.DataFrame, ...]:
    """Features (top users' ratings less their mean, 0 if missing), and the others' ratings."""
    top_users = table["user"].value_counts().sort_index().nlargest(n_users).index
    films = table["item"].value_counts().sort_index().nlargest(n_films).index
    by_top = table["user"].isin(top_users)
    features = table[by_top].pivot(index="item", columns="user", values="rating")
    features = (features - features.mean()).reindex(films).fillna(0).add_prefix("x")
    others = table[~by_top & table["item"].isin(films)]
    return features, others[others.groupby("user")["item"].transform("size") >= 3]


def draw_split(table: pd.DataFrame, seed: int) -> Split:
    shuffled = table.sample(frac=1, random_state=seed)
    place = shuffled.groupby("user").cumcount()
    return Split(mmmf.read_ratings(shuffled[place > 1]), shuffled[place == 1], shuffled[place == 0])


def held_out_errors(options: dict, split: Split, features: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each measure, each user's test error at the λ with the least validation error."""
    model = mmmf.PerUserRegression(**options, warm_start=True)
    path = []
    for strength in LAMBDAS:
        model.set_params(regularization=strength).fit(split.train, item_features=features)
        path.append([model.predict(part) - part["rating"].to_numpy() for part in split[1:]])
        best = {
            measure: np.argmin([error(validation).mean() for validation, _ in path])
            for measure, error in MEASURES.items()
        }
        if len(path) > max(best.values()) + PATIENCE:
            break
    print(*options.values(), "chose λ =", *LAMBDAS[list(best.values())].round(), file=sys.stderr)
    return {measure: MEASURES[measure](path[at][1]) for measure, at in best.items()}


def p_value(errors: np.ndarray, other_errors: np.ndarray) -> float:
    """The two-tailed binomial test, over the users on whom two methods differ."""
    wins, differences = np.sum(errors < other_errors), np.sum(errors != other_errors)
    return binomtest(wins, differences).pvalue if differences else 1.0


def print_table(measure: str, errors: dict, penalties: list[str]) -> None:
    """`errors[method]` has a row for each split and a column for each user."""
    print(f"\n| {measure} | {' | '.join(CONSTRUCTIONS)} | p |\n|---|---|---|---|---|")
    for penalty in penalties:
        *rivals, ours = row = [errors[loss, penalty] for loss in CONSTRUCTIONS]
        cells = [f"{each.mean():.4f}" for each in row]
        if measure == "MAE" and penalty in PAPER_MAE:
            cells = list(map("{} ({:.4f})".format, cells, PAPER_MAE[penalty]))
        p = np.median(list(map(p_value, ours, min(rivals, key=np.mean))))
        print(f"| {penalty} | {' | '.join(cells)} | {p:.1e} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", default="ml-1m", help="another of mmmf.datasets, such as sample")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--share", type=float, default=1.0, help="fit this share of the users")
    parser.add_argument("--features", type=int, default=200)
    parser.add_argument("--penalties", nargs="+", choices=PENALTIES, default=PENALTIES)
    options = parser.parse_args()

    table = mmmf.datasets.load(options.data).to_frame()
    features, table = describe_films(table, options.features, n_films=2000)
    users = table["user"].drop_duplicates().sample(frac=options.share, random_state=0)
    table = table[table["user"].isin(users)]
    splits = [draw_split(table, seed) for seed in range(options.splits)]
    print(f"{len(users):,} users and {len(splits[0].train):,} training ratings.")

    methods = {
        (loss, penalty): {"loss": loss, "penalty": penalty}
        for penalty in options.penalties
        for loss in CONSTRUCTIONS
    }
    errors = {measure: {} for measure in MEASURES}
    for method, settings in (methods | OTHERS).items():
        given = features.assign(constant=1.0) if method == SHRUNK else features
        runs = [held_out_errors(settings, split, given) for split in splits]
        for measure in MEASURES:
            errors[measure][method] = np.array([run[measure] for run in runs])

    print("In brackets: the paper. p: all-threshold against the next best, in the median split.")
    for measure in MEASURES:
        print_table(measure, errors[measure], options.penalties)
    print(f"\n| Loss | {' | '.join(MEASURES)} |\n|---|---|---|")
    for name in OTHERS:
        print(f"| {name} |", *(f"{errors[measure][name].mean():.4f} |" for measure in MEASURES))
    print(f"\n{PAPER_SQUARED_ERROR}")


if __name__ == "__main__":
    main()
