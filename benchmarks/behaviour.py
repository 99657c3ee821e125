"""How lists behave on real data, when people love, hate or try to game them."""

from functools import cache

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness
from benchmarks.harness import data_folder, print_table
from mmmf.metrics import list_ndcgs

GENRES = {"Children": 9, "Horror": 16, "Musical": 17, "Sci-Fi": 20, "Western": 23}  # in u.item


@cache
def films(name):
    """Return the ratings in order of time, and whether each film is of each genre."""
    folder = data_folder(name)
    if name == "ml-100k":
        table = pd.read_csv(folder / "u.item", sep="|", header=None, encoding="latin1", index_col=0)
        genres = table[list(GENRES.values())].set_axis(list(GENRES), axis=1)
    else:
        genres = pd.read_csv(folder / "movies.csv", index_col=0).genres.str.get_dummies("|")
    ratings = mmmf.read_ratings(folder / ("u.data" if name == "ml-100k" else "ratings.csv"))
    return ratings.to_frame().sort_values("time", kind="stable"), genres[list(GENRES)] > 0


@cache
def fitted(name):
    return harness.estimator(mmmf.MMMF).fit(films(name)[0])


def stars(data="ml-100k"):
    """How many of a visitor's ten are of a genre, after loving or hating five films of it.

    Each genre has ten visitors, each with five of its 30 most rated films.
    """
    (ratings, genres), random, rows = films(data), np.random.default_rng(0), []
    chart = ratings["item"].value_counts().index
    for genre, is_of_it in genres.items():
        fives = [random.choice(chart[is_of_it[chart]][:30], 5, replace=False) for _ in range(10)]
        visitors = pd.DataFrame({"user": -1 - np.arange(10).repeat(5), "item": np.ravel(fives)})
        lists = [
            fitted(data).fold_in(visitors.assign(rating=given)).recommend(range(-10, 0))["item"]
            for given in (5, 1)
        ]
        rows.append([genre, *(f"{10 * is_of_it[items].mean():.1f}" for items in lists)])
    print_table([f"{data}: of the kind, in ten", "Loved", "Hated"], rows)


def attacks(data="ml-100k"):
    """What thirty one-star ratings, and one imported history, do to the others' lists.

    Each user's latest fifth is hidden, so that everyone's list is judged.
    """
    ratings, random = films(data)[0], np.random.default_rng(0)
    is_late = ratings.groupby("user")["time"].rank(method="first", pct=True) > 0.8
    past, liked = ratings[~is_late], ratings[is_late].query("rating >= 4")
    counts, users = past["item"].value_counts(), past["user"].unique()
    obscure = counts.index[counts == 3][0]

    def figures(users_added, items, given):
        added = pd.DataFrame({"user": users_added, "item": items, "rating": given})
        added["time"] = past["time"].max() + pd.to_timedelta(np.arange(len(added)), "s")
        lists = (
            harness.estimator(mmmf.MMMF)
            .fit(pd.concat([past, added]) if len(added) else past)
            .recommend(users)
        )
        places = liked.merge(lists, "left", ["user", "item"])["rank"].fillna(11).to_numpy(int) - 1
        ndcg = list_ndcgs(pd.factorize(liked["user"])[0], places, 10).mean()
        return f"{ndcg:.4f}", f"{(lists['item'] == obscure).sum() / len(users):.1%}"

    imported = random.choice(counts.index, harness.size(1000, 100), replace=False)
    given = random.integers(3, 6, len(imported))
    rows = [
        ["Nothing", *figures([], [], [])],
        ["30 people give an obscure film 1 star", *figures(-1 - np.arange(30), obscure, 1)],
        ["One person imports 1,000 ratings", *figures(-1, imported, given)],
    ]
    print_table([f"{data}: added at the end", "The others' NDCG@10", "Lists with that film"], rows)


def reasons(data="ml-100k"):
    """How often `because` is given, and how often the score falls without that item.

    Two hundred users come back as visitors with their latest ten ratings, and then with nine.
    """
    ratings, model = films(data)[0], fitted(data)
    own = ratings[ratings["user"].isin(ratings["user"].unique()[:200])].groupby("user").tail(10)
    own = own.assign(user=-own["user"])[["user", "item", "rating"]]
    best = model.fold_in(own).recommend(own["user"].unique(), n=1).dropna()
    rest = own[own["item"] != own["user"].map(best.set_index("user")["because"]).fillna(-1)]
    without = model.fold_in(rest).recommend(candidates=best[["user", "item"]])
    ratios = without.set_index("user")["score"] / best.set_index("user")["score"]
    rows = [
        ["Known users' rows with a reason", f"{model.recommend()['because'].notna().mean():.0%}"],
        ["Visitors' first items that score less without it", f"{(ratios < 1).mean():.0%}"],
        ["The median fall", f"{1 - ratios.median():.0%}"],
    ]
    print_table([data, ""], rows)


PARTS = stars, attacks, reasons

if __name__ == "__main__":
    harness.main(PARTS)
