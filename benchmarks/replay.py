"""Lists beside their baselines: `python -m benchmarks.replay [PART ...] [--data NAME ...]`.

live      just after each user's latest ratings
sasrec    the same test of RecTools' SASRec, whose lists are kept in build/ for the next run
windows   the last fifth replayed in 5 windows, with a fit before each
replay    the same in 20 windows, on three sets of films
events    anime-watches, in which a fifth of the rows are watches without a rating
novelty   the live test at each `novelty`, drawn in docs/images/novelty.png

Every fit has default settings. What MovieLens does not cover must be under MMMF_DATA.
"""

import argparse
import hashlib
import time
from functools import cache

import numpy as np
import pandas as pd

import mmmf
from benchmarks.harness import HERE, data_folder, print_table, run_peer
from mmmf import metrics
from mmmf.evaluation.lists import TOP, as_lists, baseline_lists, places_in
from mmmf.evaluation.splits import divide
from mmmf.report.style import ACCENT, INK, MODEL, new_plot

FILES = {
    "amazon-toys": "ratings.csv",
    "x-wines": "ratings.csv",
    "ml-100k": "u.data",
    "movietweetings-100k": "ratings.dat",
    "ml-latest-small": "ratings.csv",
}
SHOPS = ["amazon-toys", "x-wines", "ml-100k"]
FILMS = ["movietweetings-100k", "ml-100k", "ml-latest-small"]
SASREC_SECONDS = {"amazon-toys": 200}  # of one processor; the smaller catalogues get 90
NOVELTIES = 0, 0.1, 0.25, 0.5, 0.75, 1


@cache
def read(name, shuffled=True):
    """Shuffling keeps the file's order of one day's ratings from telling what comes next."""
    ratings = mmmf.read_ratings(data_folder(name) / FILES[name])
    return ratings.take(np.random.default_rng(0).permutation(len(ratings))) if shuffled else ratings


def high(name):
    return 8 if name == "movietweetings-100k" else 4


def ndcgs(lists, liked):
    """The NDCG@10 of each of the lists, which are for the users of `liked` in order."""
    owners = np.unique(liked.rows, return_inverse=True)[1]
    return metrics.list_ndcgs(owners, places_in(lists, owners, liked.columns), TOP)


def lists_for(model, liked, **options):
    users = liked.users.index[np.unique(liked.rows)]
    return as_lists(model.recommend(users, TOP, **options), users, liked.items)


def beside_baselines(title, estimator, names, shuffled=True, **split):
    columns = {}
    for name in names:
        result = mmmf.cross_evaluate(estimator, read(name, shuffled), high=high(name), **split)
        columns[name] = {
            key: f"{one.ndcg_at_10:.4f}; {one.coverage_at_10:.1%}"
            for key, one in {"mmmf": result, **result.baselines}.items()
            if not np.isnan(one.ndcg_at_10)
        }
        error = metrics.standard_error(result._list_ndcgs)
        columns[name]["mmmf's standard error"] = f"{error:.4f}"
    table = pd.DataFrame(columns)
    print_table([f"{title}: NDCG@10; coverage", *table], table.itertuples())


def live(estimator, names):
    beside_baselines("Live", estimator, names or SHOPS, split="live")


def windows(estimator, names):
    beside_baselines("5 windows", estimator, names or SHOPS, split="replay", windows=5)


def replay(estimator, names):
    beside_baselines("20 windows", estimator, names or FILMS, shuffled=False, split="replay")


@cache
def live_test(name):
    """The live split's fold, and its high test ratings."""
    [fold] = divide(read(name), "live", 0)
    return fold, fold.test.take(fold.test.values >= high(name))


def sasrec_lists(fold, liked, seconds):
    train = fold.train.take(np.argsort(fold.train.times, kind="stable"))
    known = train.merge(fold.newcomers)
    given = {"rows": known.rows, "columns": known.columns, "users": np.unique(liked.rows)}
    given |= {"n_learned": len(train), "seconds": seconds, "threads": 1}
    digest = hashlib.sha256((HERE / "peers" / "run_rectools.py").read_bytes())
    for value in given.values():
        digest.update(np.asarray(value).tobytes())
    kept = HERE.parent / "build" / f"sasrec-{digest.hexdigest()[:12]}.npz"
    if not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        np.savez(kept, **run_peer("rectools", **given))
    return np.load(kept)


def sasrec(estimator, names):
    rows = []
    for name in names or SHOPS:
        fold, liked = live_test(name)
        peer = sasrec_lists(fold, liked, SASREC_SECONDS.get(name, 90))
        users = liked.users.index[np.unique(liked.rows)]
        table = {"user": liked.users.index[peer["users"]], "item": liked.items.index[peer["items"]]}
        lists = as_lists(pd.DataFrame(table), users, liked.items)
        for _ in range(2):  # the first time loads the kernels
            start = time.process_time()
            estimator.fit(fold.train).recommend(fold.train.users.index[fold.train.rows[0]])
            seconds = time.process_time() - start
        ours = ndcgs(lists_for(estimator.fold_in(fold.newcomers), liked), liked)
        theirs = ndcgs(lists, liked)
        doubt = metrics.STANDARD_ERRORS * metrics.standard_error(ours - theirs)
        rows.append(
            [
                name,
                f"{ours.mean():.4f}; {seconds:.1f}",
                f"{theirs.mean():.4f}; {peer['seconds']:.0f}",
                f"{ours.mean() - theirs.mean():+.4f} ± {doubt:.4f}",
                f"{peer['epochs']}; {peer['length']}",
                f"{len(set(peer['items'])) / len(fold.train.compact().items):.1%}",
            ]
        )
    header = ["Live: NDCG@10; processor seconds", "mmmf", "SASRec", "Lead, 95%"]
    print_table([*header, "Its epochs; history", "Its coverage"], rows)


def events(estimator, names):
    table = pd.read_csv(data_folder("anime-watches") / "events.csv")
    is_test = np.random.default_rng(0).random(len(table)) < 0.2
    rated = table["rating"].notna()
    # A watch is relevant, so it stands here as the top rating.
    everything = mmmf.read_ratings(table.fillna({"rating": 10}))
    assert len(everything) == len(table)
    train, liked = everything.take(~is_test), everything.take(is_test & (everything.values >= 8))
    users = np.unique(liked.rows)
    share_rated = rated[~is_test].groupby(train.rows).mean().reindex(users).to_numpy()

    ratings, watches = table[~is_test & rated], table[~is_test & ~rated]
    alone, both = (
        type(estimator)(**estimator.get_params()).fit(ratings, events=each)
        for each in (None, watches)
    )
    simple = baseline_lists(train, np.ones(len(train), bool), users, 7, None)
    lists = {
        "mmmf, with `events=`": lists_for(both, liked),
        "mmmf, on the ratings alone": lists_for(alone, liked, exclude=watches[["user", "item"]]),
        "EASE, on all events": simple["EASE"],
        "Most liked, on all events": simple["item median"],
    }
    scores = {name: ndcgs(own, liked) for name, own in lists.items()}
    rows = [
        [name, f"{own.mean():.4f}", f"{own[share_rated < 0.5].mean():.4f}"]
        for name, own in scores.items()
    ]
    print_table(["anime-watches: NDCG@10", "All users", "Those who rate under half"], rows)
    maes = [f"{-model.score(table[is_test & rated]):.4f}" for model in (alone, both)]
    print_table(["MAE on the ratings alone", "With `events=`"], [maes])


def novelty(estimator, names):
    figure, axes = new_plot("Share of the items that are in any list", "NDCG@10, of the default's")
    rows = []
    for name, colour in zip(names or SHOPS, (MODEL, ACCENT, INK), strict=False):
        fold, liked = live_test(name)
        model = estimator.fit(fold.train).fold_in(fold.newcomers)
        each = [lists_for(model, liked, novelty=value) for value in NOVELTIES]
        quality = np.array([ndcgs(lists, liked).mean() for lists in each])
        breadth = [len(set(lists[lists >= 0])) / len(model.item_offsets_) for lists in each]
        rows.append([name, *(f"{q:.3f}; {b:.0%}" for q, b in zip(quality, breadth, strict=True))])
        axes.plot(breadth, quality / quality[0], "o-", color=colour, markersize=4, label=name)
        for value, *point in zip(NOVELTIES, breadth, quality / quality[0], strict=True):
            place = {"xytext": (3, 4), "textcoords": "offset points"}
            axes.annotate(f"{value:g}", point, color=colour, fontsize=8, **place)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_formatter("{x:.0%}")
    axes.set(xlim=(0, 1.03), ylim=(0, 1.1))
    axes.legend(frameon=False, loc="lower right", title="Dots show the novelty")
    figure.savefig(HERE.parent / "docs" / "images" / "novelty.png", dpi=110)
    print_table(["Live: NDCG@10; coverage", *NOVELTIES], rows)


PARTS = {part.__name__: part for part in (live, sasrec, windows, replay, events, novelty)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS))
    parser.add_argument("--data", nargs="+", choices=FILES, help="in place of each part's own")
    parser.add_argument("--bayes", action="store_true", help="measure BayesianMMMF instead of MMMF")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for part in options.parts:
        kind = mmmf.BayesianMMMF if options.bayes else mmmf.MMMF
        PARTS[part](kind(n_jobs=options.threads), options.data)
