"""Write the model files and pickles that later releases must open, with their answers beside them.

    python tests/promises/pinning.py

It writes what the present format version and release lack, and never replaces a file. Everything is
fitted on a corner of the synthetic sample.
"""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mmmf
from mmmf.model_file.schema import VERSION

MODELS, PICKLES = Path(__file__).parent / "models", Path(__file__).parent / "pickles"
# Users up to 40 and items up to 60 are known. The others are not.
PAIRS = [(user, item) for user in (1, 2, 17, 40, 999) for item in (1, 5, 33, 60, 300, 999)]
LATER = pd.Timestamp("2040-01-01")
WORDS = ["awful", "poor", "fair", "good", "très bon"]
FEATURES = np.sin(np.arange(240.0) ** 2).reshape(80, 3)


def predictions(model):
    """Predict `PAIRS`, and then some training pairs half a minute after they were rated."""
    asked = [PAIRS]
    if model._model.ratings is not None:
        asked.append(rated := model._model.ratings.to_frame().head(10))
        if "time" in rated:
            rated["time"] += pd.Timedelta(seconds=30)
    if model._model.drift is not None:
        asked.append(pd.DataFrame(PAIRS, columns=["user", "item"]).assign(time=LATER))
    tables = (model.predict_frame(pairs, probabilities=True) for pairs in asked)
    return pd.concat(tables, ignore_index=True).astype({"user": int, "item": int})


def lists(model, by=None):
    table = model.recommend([1, 2, 17, 40], n=5, by=by, include_rated=model._model.ratings is None)
    return table[["user", "item", "score"]].astype({"user": int, "item": int})


def questionnaire():
    """Return sixty people's answers to questions on three scales, with their background."""
    level = FEATURES[:60, :1] * 1.5 + FEATURES[:60] + FEATURES[20:, ::-1] / 2
    words = np.take(["no", "maybe", "yes"], np.digitize(level[:, 2], [-0.7, 0.7]))
    frame = pd.DataFrame(
        {
            "Q1": np.digitize(level[:, 0], [-1.5, -0.5, 0.5, 1.5]) + 1.0,
            "Q2": np.digitize(level[:, 1], [0]) + 1.0,
            "Q3": pd.Categorical(words, ["no", "maybe", "yes"], ordered=True),
            "income": (np.exp(level[:, 1]) * 1000).round(2),
        }
    )
    frame = frame.mask(np.arange(frame.size).reshape(frame.shape) % 7 == 0)
    return frame.assign(age=20 + np.arange(60) * 7 % 53, region=["north", "south", "west"] * 20)


def answers(thing):
    """Return the tables that a pinned object must give again, by the ending of their file."""
    match type(thing).__name__:
        case "MMMF" | "BayesianMMMF" if not hasattr(thing, "n_features_in_"):
            return {".csv": pd.DataFrame([thing.get_params()])[["rank", "random_state"]]}
        case "MMMF" | "BayesianMMMF" if thing._model.recommender is None:
            return {".csv": predictions(thing)}
        case "MMMF" | "BayesianMMMF":
            tables = {".lists.csv": lists(thing)}
            if thing._model.recommender.picks:  # or else it would be learned now, and not read
                tables[".picks.csv"] = lists(thing, "picks")
            return {".csv": predictions(thing), **tables}
        case "OrdinalImputer":
            chances = thing.predict_proba(questionnaire())["Q1"].add_prefix("p_")
            return {".csv": thing.transform(questionnaire()).join(chances)}
        case "OrdinalRegression":
            table = pd.DataFrame(thing.predict_proba(FEATURES[:12])).add_prefix("p_")
            return {".csv": table.assign(level=thing.predict(FEATURES[:12]))}
        case "PerUserRegression":
            pairs = [(user, item) for user, item in PAIRS if user <= 40 and item <= 60]
            table = {"level": thing.predict(pairs), "score": thing.decision_function(pairs)}
            return {".csv": pd.DataFrame(table)}
        case "Ratings":
            table = thing.to_frame().assign(value=thing.values)
            background = {} if thing.covariates is None else {".covariates.csv": thing.covariates}
            return {".csv": table.head(20), **background}
        case "Evaluation":
            return {".csv": thing.to_frame().reset_index()}


def models_to_pin():
    """Return each kind of model, by name. Those named "-without-..." are saved without that."""
    sample, random = mmmf.datasets.sample().to_frame(), np.random.default_rng(0)
    ratings = sample.query("user <= 40 and item <= 60")
    most, rest = ratings.query("user not in (17, 40)"), ratings.query("user in (17, 40)")
    in_words = ratings.astype({"user": str}).assign(rating=np.take(WORDS, ratings["rating"] - 1))
    survey = ratings.pivot(index="user", columns="item", values="rating")
    survey.loc[:, 31:] = survey.loc[:, 31:].clip(3, 4) - 2
    scales = {str(item): "1..5" if item <= 30 else "1..2" for item in survey}
    features = mmmf.datasets.sample_items().head(70)
    embedded = {"item_features": features.assign(embedding=list(random.normal(size=(70, 3))))}
    people = questionnaire()[["age", "region"]].iloc[1:46]
    with_background = survey.rename(columns=str).join(people).reset_index()
    with_background = mmmf.read_ratings(with_background, covariates="age,region", levels=scales)
    longer = sample.query("user <= 120 and item <= 200")
    asked = sample.query("user <= 120 and item > 200")
    asked = asked.assign(item=asked["item"] % 200 + 1, rating=asked["rating"] // 2 + 1)
    asked = asked.drop_duplicates(["user", "item"])

    def point(**options):
        return mmmf.MMMF(rank=4, **options).fit(ratings, item_features=features)

    models = {
        "mmmf": point(who_rated=True),
        "mmmf-hinge": point(loss="immediate-threshold", penalty="hinge"),
        "mmmf-ordistic": point(loss="ordistic"),
        "mmmf-squared": point(loss="squared"),
        "mmmf-ranking": point(ranking_weight=0.5, thresholds="shared"),
        "mmmf-words": mmmf.MMMF(rank=4, plain=True, levels=WORDS).fit(in_words),
        "mmmf-weighted": mmmf.MMMF(rank=4).fit(ratings, sample_weight=ratings["item"] % 3 + 1),
        "mmmf-corrected": mmmf.MMMF(rank=4).fit(longer, random_sample=asked),
        "mmmf-undated": mmmf.MMMF(rank=4).fit(ratings.drop(columns=ratings.columns[3])),
        "mmmf-forgotten": point().forget(users=[3, 4], items=[7]),
        "mmmf-events": mmmf.MMMF(rank=4).fit(most, events=rest),
        "bayesian": mmmf.BayesianMMMF(rank=4).fit(ratings, **embedded),
        "bayesian-survey": mmmf.BayesianMMMF(rank=4, levels=scales).fit(survey),
        "bayesian-covariates": mmmf.BayesianMMMF(rank=2).fit(with_background),
    }
    for name, kind in {"mmmf": mmmf.MMMF, "bayesian": mmmf.BayesianMMMF}.items():
        sides = {"user_features": people, "item_features": features.head(65)}
        models |= {
            f"{name}-folded": kind(rank=2).fit(most).fold_in(rest),
            f"{name}-updated": kind(rank=2).fit(most, **sides).update(rest, item_features=features),
            f"{name}-without-ratings": kind(rank=2).fit(ratings),
            f"{name}-without-recommender": kind(rank=2).fit(ratings),
        }
    return models


def objects_to_pickle(models):
    """Return one of everything that a program can get from mmmf and pickle, by name."""
    ratings = mmmf.datasets.sample().to_frame().query("user <= 40 and item <= 60")
    train, test = mmmf.read_ratings(ratings).split(0.2)
    levels = np.digitize(FEATURES @ [2, 1, -1], [-1, 0, 1])
    named = {"items": "Q*", "covariates": "age,region"}
    in_words = ratings.assign(rating=np.take(WORDS, ratings["rating"] - 1), weight=2.5)
    scored = mmmf.cross_evaluate(mmmf.MMMF(rank=2), ratings, split="replay", windows=2)
    return {
        **{name: models[name] for name in ("mmmf-folded", "bayesian-updated")},
        "mmmf-fitted": mmmf.MMMF(rank=2).fit(train, validation=test),  # it has made no list yet
        "mmmf-unfitted": mmmf.MMMF(rank=3, random_state=7),
        "bayesian-unfitted": mmmf.BayesianMMMF(rank=3, random_state=7),
        "imputer": mmmf.OrdinalImputer(rank=2).fit(questionnaire()),
        "imputer-covariates": mmmf.OrdinalImputer(rank=2, **named).fit(questionnaire()),
        "regression": mmmf.OrdinalRegression().fit(FEATURES, levels),
        "regression-network": mmmf.OrdinalRegression("ordistic", hidden_units=3).fit(
            FEATURES, levels
        ),
        "regression-per-user": mmmf.PerUserRegression().fit(
            ratings, item_features=pd.DataFrame(FEATURES)
        ),
        "ratings": train,
        "ratings-words": mmmf.read_ratings(in_words, levels=WORDS, weight="weight"),
        "ratings-survey": mmmf.read_ratings(questionnaire().drop(columns="income"), **named),
        "evaluation": scored,
    }


def write_answers(path, thing):
    for ending, table in answers(thing).items():
        if not (target := path.with_suffix(ending)).exists():
            table.to_csv(target, index=False, float_format="%.6g")


def pin():
    models = models_to_pin()
    for name, model in models.items():
        if not (path := MODELS / f"v{VERSION}-{name}.mmmf").exists():
            kept = {part: f"without-{part}" not in name for part in ("ratings", "recommender")}
            model.save(path, **kept)
            if name == "mmmf":
                model.save(path.with_stem(f"{path.stem}-bare"), ratings=False)
        write_answers(path, mmmf.load(path))
    release = "-".join(mmmf.__version__.split(".")[:2])
    for name, thing in objects_to_pickle(models).items():
        if not (path := PICKLES / f"{release}-{name}.pickle").exists():
            path.write_bytes(pickle.dumps(thing))
            write_answers(path, pickle.loads(path.read_bytes()))


if __name__ == "__main__":
    warnings.simplefilter("ignore", mmmf.MMMFWarning)
    pin()
