"""A fitted model at work. With `--bayes` it is a BayesianMMMF, and otherwise an MMMF."""

import copy
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness
from benchmarks.harness import (
    THREADS,
    data_folder,
    few,
    generate,
    median_seconds,
    print_table,
    run_peer,
    split,
)
from mmmf.data import Ids
from mmmf.data.pairs import Cells
from mmmf.data.scale import high_code
from mmmf.evaluation.lists import places_in
from mmmf.io import read_features
from mmmf.lists.lister import Lister
from mmmf.metrics import list_ndcgs

LIST_DATA = ["ml-1m", "ml-latest-small", "ml-100k", "filmtrust", "movietweetings-100k"]
DESCRIBED = {
    "ml-100k": ("u.data", "u.item"),
    "ml-latest-small": ("ratings.csv", "movies.csv"),
    "movietweetings-100k": ("ratings.dat", "movies.dat"),
}


def unfitted(bayes, **settings):
    return harness.estimator(mmmf.BayesianMMMF if bayes else mmmf.MMMF, **settings)


@cache
def fitted(bayes, name="ml-1m"):
    train, test = split(name)
    return unfitted(bayes).fit(train), train, test


def ndcg(lists, model, test):
    """`lists[row]` are the columns recommended to a training user. Other users are left out."""
    liked = test.take(test.codes >= high_code(test.scale))
    cells = Cells.of(liked, model._model)
    rows, columns = (each[cells.rows >= 0] for each in (cells.rows, cells.columns))
    return f"{list_ndcgs(rows, places_in(lists, rows, columns), 10).mean():.3f}"


def most_liked(train, liked):
    chart = np.argsort(-np.bincount(train.columns[liked]), kind="stable")
    rated = train.to_frame().groupby(train.rows).indices
    return np.array([chart[~np.isin(chart, train.columns[own])][:10] for own in rated.values()])


def lists(bayes=False):
    """NDCG@10 and the time for everyone's top 10, beside `implicit` ALS of the same width."""
    rows = []
    for name in few(LIST_DATA):
        model, train, test = fitted(bayes, name)
        liked = train.codes >= high_code(train.scale)
        peer = run_peer("implicit", rows=train.rows, columns=train.columns, liked=liked, runs=5)
        ours = [
            train.items.locate(model.recommend(by=by)["item"]).reshape(-1, 10)
            for by in ("picks", "rating")
        ]
        quality = [
            ndcg(each, model, test) if np.ndim(each) else "nan"
            for each in (*ours, peer["lists"], most_liked(train, liked))
        ]
        seconds = median_seconds(model.recommend)
        rows.append([name, *quality, f"{seconds:.3f} s", f"{peer['seconds'] / seconds:.1f}×"])
    header = ["Data", "NDCG@10", "By rating alone", "implicit", "Most liked", "Top 10 for all"]
    print_table([*header, "Faster than implicit"], rows)


@cache
def catalogue(bayes):
    """A dated model of 20,000 users and 103,000 items, as a server loads it; the peer's inputs."""
    ratings = generate(20_000, 105_000, 2_000_000).compact()
    ratings = replace(ratings, times=1.6e9 + 3e7 * np.random.default_rng(0).random(len(ratings)))
    with TemporaryDirectory() as folder:
        unfitted(bayes, max_iter=20).fit(ratings).save(path := Path(folder, "model"))
        model = mmmf.load(path)
    liked = ratings.codes >= high_code(ratings.scale)
    return model, {"rows": ratings.rows, "columns": ratings.columns, "liked": liked}


def large(bayes=False):
    """The times to learn the lists, to make everyone's and to rerank, with 100,000 items."""
    model, inputs = catalogue(bayes)
    users, items = model._model.users.index, model._model.items.index
    peer = run_peer("implicit", **inputs, runs=1)
    bare, rows = replace(model._model, recommender=None), []
    for by in "next", "picks":
        seconds = median_seconds(lambda by=by: Lister(bare).ranking(by, THREADS), 1)
        rows.append([by, f"{seconds:.1f} s", f"{peer['fit_seconds']:.1f} s"])
    print_table(["Learning the lists", "mmmf", "implicit's fit"], rows)
    seconds = median_seconds(model.set_params(n_jobs=THREADS).recommend, 1)
    chosen = np.random.default_rng(0).choice(items, 200 * len(users))
    pairs = pd.DataFrame({"user": users.repeat(200), "item": chosen})
    reranking = median_seconds(lambda: model.recommend(candidates=pairs), 1)
    row = [f"{seconds:.2f} s", f"{peer['seconds'] / seconds:.1f}×", f"{reranking:.2f} s"]
    print_table(["Top 10 for all", "Faster than implicit", "Reranking 200 for each"], [row])


def latency(bayes=False):
    """One request at a time with 100,000 items, on one thread, beside `implicit`."""
    (model, inputs), (requests, warming) = catalogue(bayes), harness.size((1000, 50), (5, 1))
    model, random = copy.copy(model).set_params(n_jobs=1), np.random.default_rng(0)
    ids, items = model._model.users.index, model._model.items.index
    users = random.integers(len(ids), size=warming + requests)
    picks = (pd.unique(random.choice(inputs["columns"], 80))[:50] for _ in users)
    visitors = np.sort(list(picks))
    stars = [{item: int(random.integers(1, 6)) for item in items[row]} for row in visitors]
    peer = run_peer("implicit", **inputs, users=users, visitors=visitors, threads=1)

    def each_timed(work, requests):
        return [timeit(partial(work, request), number=1) for request in requests]

    def welcome(own):
        return model.fold_in(own, user="me").recommend("me")

    timings = {
        "A known user": (each_timed(model.recommend, ids[users]), peer["known"]),
        "A new one, with 50 ratings": (each_timed(welcome, stars), peer["new"]),
    }
    rows = [
        [
            what,
            *(
                f"{1000 * np.percentile(s[warming:], q):.2f}"
                for s in both[: 1 + bool(peer)]
                for q in (50, 99)
            ),
        ]
        for what, both in timings.items()
    ]
    print_table(["Top 10, ms", "Median", "99th", "implicit's median", "99th"], rows)


def vectors(bayes=False):
    """How much of the exact top 10 is among 200 items that FAISS retrieves."""
    import faiss

    rows = []
    for name in few(["ml-1m", "ml-100k"]):
        model, train, _ = fitted(bayes, name)
        (users, items), exact = model.vectors(), model.recommend()
        index = faiss.IndexFlatIP(items.shape[1])
        index.add(items.to_numpy())
        found = items.index.to_numpy()[index.search(users.to_numpy(), 200)[1]]
        by_vector = pd.DataFrame({"user": users.index.repeat(200), "item": found.ravel()})
        liked = train.take(train.codes >= high_code(train.scale)).to_frame()
        liked = (liked.sort_values("time") if "time" in liked else liked).groupby("user").tail(10)
        linked = liked.merge(model.neighbours().groupby("item").head(20), on="item")
        by_link = linked[["user", "neighbour"]].rename(columns={"neighbour": "item"})
        reranked = (
            model.recommend(candidates=c) for c in (by_vector, pd.concat([by_vector, by_link]))
        )
        shares = (len(exact.merge(lists, on=["user", "item"])) / len(exact) for lists in reranked)
        rows.append([name, *(f"{share:.1%}" for share in shares)])
    print_table(["Share of the exact top 10", "By vectors", "With neighbours"], rows)


def unrated(bayes=False):
    """Lists of items that have features and no ratings, beside a profile of genres.

    A random fifth of the items lose all their ratings. The figures are the means of three repeats.
    """
    rows = []
    for name, (file, side) in few(DESCRIBED.items()):
        folder = data_folder(name)
        ratings, table = mmmf.read_ratings(folder / file), read_features(folder / side, "item")
        genres = table.iloc[:, -1]
        genres = table.iloc[:, -19:] if name == "ml-100k" else genres.str.get_dummies("|")
        genres = genres.to_numpy(float)[Ids(table.index).locate(ratings.items.index)]
        figures = [_unrated(bayes, ratings, table, genres, seed) for seed in few(range(3))]
        rows.append([name, *(f"{figure:.3f}" for figure in np.mean(figures, axis=0))])
    header = ["NDCG@10 among unrated items", "By next", "By picks", "Genre profile"]
    print_table([*header, "Their share of ordinary lists"], rows)


def _unrated(bayes, ratings, table, genres, seed):
    is_new = np.random.default_rng(seed).random(len(ratings.items)) < 0.2
    new, hidden = ratings.items.index[is_new], is_new[ratings.columns]
    is_high = ratings.codes >= high_code(ratings.scale)
    liked, wanted = ratings.take(is_high & ~hidden), ratings.take(is_high & hidden)
    wanted = wanted.take(np.isin(wanted.rows, liked.rows))
    rows, owners = np.unique(wanted.rows, return_inverse=True)
    model, users = (
        unfitted(bayes).fit(ratings.take(~hidden), item_features=table),
        ratings.users.index[rows],
    )
    lists = [
        ratings.items.locate(model.recommend(users, candidates=new, by=by)["item"]).reshape(-1, 10)
        for by in ("next", "picks")
    ]
    profiles = pd.DataFrame(genres[liked.columns]).groupby(liked.rows).mean().loc[rows].to_numpy()
    cosines = profiles @ (genres / np.sqrt(genres.sum(axis=1, keepdims=True).clip(1)))[is_new].T
    lists.append(np.flatnonzero(is_new)[np.argsort(-cosines, kind="stable")[:, :10]])
    figures = [
        list_ndcgs(owners, places_in(one, owners, wanted.columns), 10).mean() for one in lists
    ]
    return *figures, model.recommend()["item"].isin(new).mean()


def new(bayes=False):
    """Folding in a tenth of ml-1m's users, against having them in the fit."""
    model, train, test = fitted(bayes)
    late = np.random.default_rng(0).random(len(train.users)) < 0.1
    theirs = test.take(late[train.users.locate(test.users.index)][test.rows])
    host = unfitted(bayes).fit(train.take(~late[train.rows]))
    folded = host.fold_in(train.take(late[train.rows]))

    table = train.take(train.rows == np.argmax(late & (np.bincount(train.rows) >= 50))).to_frame()
    table = table[:50].assign(user="me")
    stars = dict(zip(table["item"], table["rating"], strict=True))
    timings = {
        "Fold in 50 ratings from a dict": lambda: host.fold_in(stars, user="me"),
        "The same from a DataFrame": lambda: host.fold_in(table),
        "From a dict, with their top 10": lambda: host.fold_in(stars, user="me").recommend("me"),
    }
    rows = [
        ["MAE, folded in", f"{-folded.score(theirs):.4f}"],
        ["MAE, in the fit", f"{-model.score(theirs):.4f}"],
        *([what, f"{1000 * median_seconds(work, 201):.2f} ms"] for what, work in timings.items()),
    ]
    print_table(["Someone new", ""], rows)


def update(bayes=False):
    """Adding 1% of ml-1m, against a full refit."""
    _, train, test = fitted(bayes)
    start = time.perf_counter()
    refitted = unfitted(bayes).fit(train)
    fit_seconds = time.perf_counter() - start
    old, added = train.split(0.01)
    stale = unfitted(bayes).fit(old)
    seconds = median_seconds(lambda: copy.copy(stale).update(added), 3)
    updated = copy.copy(stale).update(added)
    rows = [
        ["Before", f"{-stale.score(test):.4f}", ""],
        ["Updated", f"{-updated.score(test):.4f}", f"{seconds:.2f} s, {seconds / fit_seconds:.0%}"],
        ["Refitted", f"{-refitted.score(test):.4f}", f"{fit_seconds:.2f} s"],
    ]
    print_table(["Adding 1%", "MAE", "Time"], rows)


PARTS = lists, large, latency, vectors, unrated, new, update

if __name__ == "__main__":
    harness.main(PARTS)
