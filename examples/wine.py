"""Which loss best finds the wines rated 7 or more? With margin ranking, on Wine Quality.

    python examples/wine.py [--color red|white] [--splits 20] [--plot wine.png]

The experiment is that of the blog post "A Neural Network Trick for Ranking Problems": one small
network, trained as a regression, as a classifier, and as a classifier with a ranking term.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone, is_regressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupShuffleSplit
from sklearn.preprocessing import StandardScaler

import mmmf

HIGH = 7
TEST_SHARE = 0.25
BLUE, GREY, ORANGE = "#2563a8", "#7b8794", "#d9772b"


def networks(loss: str, **options) -> list:
    return [
        mmmf.OrdinalRegression(loss, regularization=strength, hidden_units=8, **options)
        for strength in (1, 3, 10, 30)
    ]


def forests(boosting) -> list:
    return [boosting(learning_rate=0.05, max_leaf_nodes=size) for size in (4, 8, 16, 32)]


# Each method has four settings, and a part of each training set chooses among them.
METHODS = {
    "regression": networks("squared"),
    "multi-class": networks("multi-class"),
    "binary": networks("binary", high=HIGH),
    "binary plus ranking": networks("binary", high=HIGH, ranking_weight=1),
    "ranking alone": networks("ranking"),
    "all-threshold": networks("all-threshold"),
    "boosting, binary": forests(HistGradientBoostingClassifier),
    "boosting, regression": forests(HistGradientBoostingRegressor),
}


def part(wines: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split in two. Many rows are repeated, and all copies of one go to the same side."""
    copies = wines.groupby(list(wines.columns.drop("quality"))).ngroup()
    splitter = GroupShuffleSplit(1, test_size=TEST_SHARE, random_state=seed)
    train, test = next(splitter.split(wines, groups=copies))
    return wines.iloc[train], wines.iloc[test]


def auc(model, train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Fit the model to `train`, and give its ROC AUC for the high wines of `test`."""
    scaler = StandardScaler()
    X, y = scaler.fit_transform(train.drop(columns="quality")), train["quality"]
    X_test = scaler.transform(test.drop(columns="quality"))
    if is_regressor(model):
        scores = model.fit(X, y).predict(X_test)
    elif isinstance(model, HistGradientBoostingClassifier):
        scores = model.fit(X, y >= HIGH).decision_function(X_test)
    else:
        scores = model.fit(X, y).predict_proba(X_test) @ (model.classes_ >= HIGH)
    return roc_auc_score(test["quality"] >= HIGH, scores)


def tuned_auc(candidates: list, wines: pd.DataFrame, seed: int) -> float:
    train, test = part(wines, seed)
    inner = part(train, seed)
    return auc(max(candidates, key=lambda model: auc(model, *inner)), train, test)


def half_width(runs: pd.DataFrame) -> pd.Series:
    """Of a 95% interval for the mean. The splits overlap, so the variance gets the correction of
    Nadeau and Bengio; without it the interval would shrink to nothing as splits are added.
    """
    variance = runs.var() * (1 / len(runs) + TEST_SHARE / (1 - TEST_SHARE))
    return stats.t.ppf(0.975, len(runs) - 1) * np.sqrt(variance)


def plot(wines: pd.DataFrame, gains: pd.DataFrame, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.3), layout="constrained")
    curves, bars = figure.subplots(1, 2)
    train, test = part(wines, 0)
    for margin, color in (1, BLUE), (0, ORANGE), (-1, GREY):
        model = clone(METHODS["binary plus ranking"][1]).set_params(ranking_margin=margin)
        label = f"margin {margin} (test AUC {auc(model, train, test):.3f})"
        curves.plot(model.history_["ranking"] / len(train), color=color, label=label)
    curves.set(xlabel="Iteration", ylabel="Ranking term per training wine", xscale="log")
    curves.legend(frameon=False)
    bars.axvline(0, color=GREY, linewidth=0.8)
    bars.errorbar(gains.mean(), gains.columns, xerr=half_width(gains), fmt="o", color=BLUE)
    bars.set(xlabel="Gain in ROC AUC over binary, 95% interval")
    bars.invert_yaxis()
    for axes in curves, bars:
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--color", choices=["red", "white"], default="red")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--plot", help="where to save the picture")
    options = parser.parse_args()
    # A weakly regularised network may use all its iterations. Validation judges it as it stands.
    warnings.simplefilter("ignore", mmmf.MMMFWarning)

    features, quality = mmmf.datasets.wine_quality(options.color)
    wines = features.assign(quality=quality)
    runs = pd.DataFrame(
        {name: tuned_auc(candidates, wines, seed) for name, candidates in METHODS.items()}
        for seed in range(options.splits)
    )
    gains = runs.sub(runs["binary"], axis=0).drop(columns="binary")

    print("| Method | ROC AUC | Gain over binary | Splits won |\n|---|---|---|---|")
    for name in METHODS:
        cells = [name, f"{runs[name].mean():.3f} ± {half_width(runs)[name]:.3f}", "", ""]
        if name in gains:
            cells[2] = f"{gains[name].mean():+.3f} ± {half_width(gains)[name]:.3f}"
            cells[3] = f"{(gains[name] > 0).sum()} of {len(runs)}"
        print("|", " | ".join(cells), "|")
    if options.plot:
        plot(wines, gains, options.plot)


if __name__ == "__main__":
    main()
