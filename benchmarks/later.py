"""Later ratings, items that nobody chose, and new items."""

import time
from dataclasses import replace

import numpy as np

import mmmf
from benchmarks import harness
from mmmf.evaluation.splits import divide
from mmmf.io import read_features

ESTIMATORS = mmmf.MMMF, mmmf.BayesianMMMF
DATED = {
    "movietweetings-100k": "ratings.dat",
    "ml-100k": "u.data",
    "ml-latest-small": "ratings.csv",
}


def read(name, file=None):
    return mmmf.read_ratings(harness.data_folder(name) / (file or DATED[name]))


def errors(model, test):
    """The MAE of the median and the MSE of the mean."""
    squares = np.square(model.predict(test, rule="mean") - test.values)
    return f"{-model.score(test):.3f}", f"{squares.mean():.3f}"


def latest(data=tuple(DATED)):
    """The latest tenth of each dated set, beside a bias model and LightGBM."""
    rows = []
    for name in harness.few(data):
        ratings = read(name)
        train, test = next(divide(ratings, "time", 0))[:2]
        for estimator in ESTIMATORS:
            model = harness.estimator(estimator).fit(train)
            for pairs, asked in ("with times", test), ("without", replace(test, times=None)):
                result = mmmf.evaluate(model, asked)
                new = result.subsets["new users"].mean_error
                rows.append((name, estimator.__name__, pairs, f"{result.mae:.3f}", f"{new:+.2f}"))
        biases = mmmf.evaluate(model, test).baselines["user and item biases"]
        arrays = harness.as_arrays(train, test) | {"times": train.times, "test_times": test.times}
        rows.append((name, "biases", "", f"{biases.mae:.3f}", ""))
        if boosted := harness.run_peer("lightgbm", **arrays):
            best = min(harness.rounded_mae(each, test) for each in boosted["predictions"])
            rows.append((name, "LightGBM", "", f"{best:.3f}", ""))
    harness.print_table(["Data", "Model", "Pairs", "MAE", "New users' mean error"], rows)


def sittings():
    """Random splits with and without timestamps, and what timestamps cost the Bayesian fit."""
    rows = []
    splits = {
        "ml-100k": harness.split("ml-100k"),
        "ml-latest-small": read("ml-latest-small").split(0.2),
    }
    harness.estimator(mmmf.BayesianMMMF, max_iter=32).fit(splits["ml-100k"][0])  # loads the kernels
    for name, (train, test) in splits.items():
        timeless, seconds, models = replace(test, times=None), [], []
        for ratings in replace(train, times=None), train:
            start = time.perf_counter()
            models.append(harness.estimator(mmmf.BayesianMMMF).fit(ratings))
            seconds.append(time.perf_counter() - start)
        cost = f"{seconds[1] / seconds[0]:.2f}"
        rows += [
            (name, "nowhere", *errors(models[0], timeless), 1),
            (name, "in the fit only", *errors(models[1], timeless), cost),
            (name, "in the fit and the pairs", *errors(models[1], test), cost),
        ]
    harness.print_table(["Data", "Timestamps", "MAE", "MSE", "The fit's time"], rows)


def unchosen():
    """yahoo-r3's songs that people were asked about at random."""
    train, sample, test = (read("yahoo-r3", f"{f}.tsv") for f in ("train", "random-sample", "test"))
    # Ratings held out from the training ones were chosen too, so they show no bias to correct.
    rest, held_out = train.split(0.1)
    small = harness.size(100, 20)
    cases = {
        "none": (train, None, test),
        f"{small}": (train, sample.split(small)[1], test),
        f"{len(sample):,}": (train, sample, test),
        "no bias: none": (rest, None, held_out.split(small)[0]),
        f"no bias: {small}": (rest, *held_out.split(small)[::-1]),
    }
    rows = [
        (
            estimator.__name__,
            name,
            *errors(harness.estimator(estimator).fit(ratings, random_sample=given), asked),
        )
        for estimator in ESTIMATORS
        for name, (ratings, given, asked) in cases.items()
    ]
    harness.print_table(["Model", "Random sample", "MAE", "MSE"], rows)


def new():
    """Films that have features and no ratings."""
    ratings = replace(read("ml-latest-small"), times=None)
    films = read_features(harness.data_folder("ml-latest-small") / "movies.csv")
    films = harness.size(films, films[films.index.isin(ratings.items.index)])
    is_new = np.random.default_rng(0).random(len(ratings.items)) < 0.1
    train, test = (ratings.take(is_new[ratings.columns] == side) for side in (False, True))
    arrives = films.index.isin(ratings.items.index[is_new])
    # The genres and the decade, mixed into 256 noisy numbers as an embedding would hold them.
    decades = films.title.str.extract(r"\((\d{3})\d\)")[0].fillna("")
    facts = (films.genres + "|" + decades).str.get_dummies().to_numpy()
    random = np.random.default_rng(0)
    vectors = facts @ random.normal(size=(facts.shape[1], 256)) + random.normal(
        size=(len(films), 256)
    )
    tables = {"genres and year": films, "an embedding": films[[]].assign(vector=list(vectors))}
    rows = []
    for estimator in ESTIMATORS:
        rows.append(
            (estimator.__name__, "none", *errors(harness.estimator(estimator).fit(train), test))
        )
        for name, table in tables.items():
            model = harness.estimator(estimator).fit(train, item_features=table[~arrives])
            rows.append(
                (
                    estimator.__name__,
                    name,
                    *errors(model.update(item_features=table[arrives]), test),
                )
            )
    harness.print_table(["Model", "Features", "MAE", "MSE"], rows)


PARTS = latest, sittings, unchosen, new

if __name__ == "__main__":
    harness.main(PARTS)
