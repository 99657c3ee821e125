"""A fitted model at work: `python -m benchmarks.serving [--bayes] [PART ...]`.

lists    NDCG@10 and the time for everyone's top 10, beside `implicit` ALS of the same width
new      folding in a tenth of ml-1m's users, against having them in the fit
update   adding 1% of ml-1m, against a full refit
explain  how often the shortlist holds the ratings that matter most
memory   the top 10 for 135,000 users by 5,000 items
"""

import argparse
import copy
import time
import tracemalloc
import warnings
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import mmmf
from benchmarks.harness import THREADS, median_seconds, print_table, run_peer, split
from mmmf.evaluation.lists import places_in
from mmmf.metrics import list_ndcgs
from mmmf.model.prediction import Cells
from mmmf.model.recommendation import high_code
from mmmf.synthetic import generate

LIST_DATA = ["ml-1m", "ml-latest-small", "ml-100k", "filmtrust", "movietweetings-100k"]


@cache
def fitted(make, name="ml-1m"):
    train, test = split(name)
    return make().fit(train), train, test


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


def lists(make):
    rows = []
    for name in LIST_DATA:
        model, train, test = fitted(make, name)
        liked = train.codes >= high_code(train.scale)
        peer = run_peer("implicit", rows=train.rows, columns=train.columns, liked=liked, runs=5)
        ours = [
            train.items.locate(model.recommend(by=by)["item"]).reshape(-1, 10)
            for by in ("picks", "rating")
        ]
        quality = [
            ndcg(each, model, test) for each in (*ours, peer["lists"], most_liked(train, liked))
        ]
        seconds = median_seconds(model.recommend)
        rows.append([name, *quality, f"{seconds:.3f} s", f"{peer['seconds'] / seconds:.1f}×"])
    header = ["Data", "NDCG@10", "By rating alone", "implicit", "Most liked", "Top 10 for all"]
    print_table([*header, "Faster than implicit"], rows)


def new(make):
    model, train, test = fitted(make)
    late = np.random.default_rng(0).random(len(train.users)) < 0.1
    theirs = test.take(late[train.users.locate(test.users.index)][test.rows])
    host = make().fit(train.take(~late[train.rows]))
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


def update(make):
    _, train, test = fitted(make)
    start = time.perf_counter()
    refitted = make().fit(train)
    fit_seconds = time.perf_counter() - start
    old, added = train.split(0.01)
    stale = make().fit(old)
    seconds = median_seconds(lambda: copy.copy(stale).update(added), 3)
    updated = copy.copy(stale).update(added)
    rows = [
        ["Before", f"{-stale.score(test):.4f}", ""],
        ["Updated", f"{-updated.score(test):.4f}", f"{seconds:.2f} s, {seconds / fit_seconds:.0%}"],
        ["Refitted", f"{-refitted.score(test):.4f}", f"{fit_seconds:.2f} s"],
    ]
    print_table(["Adding 1%", "MAE", "Time"], rows)


def explain(make):
    model, train, test = fitted(make)
    counts = train.to_frame()["user"].value_counts()
    pairs = test.to_frame().sample(frac=1, random_state=0)
    pairs = pairs[pairs["user"].map(counts).between(100, 400)][:30]
    found = [
        model.explain(user, item)["item"].isin(model.explain(user, item, 400)["item"][:10]).mean()
        for user, item in zip(pairs["user"], pairs["item"], strict=True)
    ]
    print_table(
        ["Explain", ""], [["Share of the true ten weightiest found", f"{np.mean(found):.0%}"]]
    )


def memory(make):
    model = make(max_iter=2).fit(generate(135_000, 5_000, 10_000_000))
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        size, model = path.stat().st_size, mmmf.load(path).set_params(n_jobs=THREADS)
    model.recommend(0)
    tracemalloc.start()
    table = model.recommend()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sizes = {
        "The model": size,
        "The lists": table.memory_usage().sum(),
        "Peak while making them, lists included": peak,
        "A table of all the scores would take": 4 * 135_000 * 5_000,
    }
    print_table(["135,000 × 5,000", "MB"], [[what, f"{n / 1e6:,.0f}"] for what, n in sizes.items()])


def main():
    parts = {part.__name__: part for part in (lists, new, update, explain, memory)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(parts))
    parser.add_argument("--bayes", action="store_true", help="measure BayesianMMMF instead of MMMF")
    options = parser.parse_args()
    warnings.simplefilter("ignore", mmmf.MMMFWarning)
    make = partial(mmmf.BayesianMMMF if options.bayes else mmmf.MMMF, n_jobs=THREADS)
    for name in options.parts:
        parts[name](make)


if __name__ == "__main__":
    main()
