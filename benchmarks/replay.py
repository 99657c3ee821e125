"""Lists beside their baselines. Every fit has default settings."""

import hashlib
import time
from functools import cache

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness
from benchmarks.harness import HERE, THREADS, data_folder, few, print_table, run_peer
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
SHOPS = "amazon-toys", "x-wines", "ml-100k"
FILMS = "movietweetings-100k", "ml-100k", "ml-latest-small"
SASREC_SECONDS = {"amazon-toys": 200}  # of one processor; the smaller catalogues get 90
NOVELTIES = 0, 0.1, 0.25, 0.5, 0.75, 1


@cache
def read(name, shuffled=True):
    """Shuffling keeps the file's order of one day's ratings from telling what comes next."""
    ratings = mmmf.read_ratings(data_folder(name) / FILES[name])
    return ratings.take(np.random.default_rng(0).permutation(len(ratings))) if shuffled else ratings


def model_of(bayes, threads):
    return harness.estimator(mmmf.BayesianMMMF if bayes else mmmf.MMMF, n_jobs=threads)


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
    for name in few(names):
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


def live(data=SHOPS, bayes=False, threads=THREADS):
    """Lists just after each user's latest ratings."""
    beside_baselines("Live", model_of(bayes, threads), data, split="live")


def windows(data=SHOPS, bayes=False, threads=THREADS):
    """The last fifth replayed in 5 windows, with a fit before each."""
    beside_baselines(
        "5 windows", model_of(bayes, threads), data, split="replay", windows=harness.size(5, 2)
    )


def replay(data=FILMS, bayes=False, threads=THREADS):
    """The last fifth replayed in 20 windows, on three sets of films."""
    beside_baselines(
        "20 windows",
        model_of(bayes, threads),
        data,
        shuffled=False,
        split="replay",
        windows=harness.size(20, 2),
    )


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
    kept = harness.BUILD / f"sasrec-{digest.hexdigest()[:12]}.npz"
    if not kept.exists():
        if not (peer := run_peer("rectools", **given)):
            return peer
        kept.parent.mkdir(exist_ok=True)
        np.savez(kept, **peer)
    return np.load(kept)


def sasrec(data=SHOPS, bayes=False, threads=THREADS):
    """The live test of RecTools' SASRec, whose lists are kept in build/ for the next run."""
    estimator, rows = model_of(bayes, threads), []
    for name in few(data):
        fold, liked = live_test(name)
        for _ in range(2):  # the first time loads the kernels
            start = time.process_time()
            estimator.fit(fold.train).recommend(fold.train.users.index[fold.train.rows[0]])
            seconds = time.process_time() - start
        ours = ndcgs(lists_for(estimator.fold_in(fold.newcomers), liked), liked)
        rows.append([name, f"{ours.mean():.4f}; {seconds:.1f}"])
        if not (peer := sasrec_lists(fold, liked, harness.size(SASREC_SECONDS.get(name, 90), 1))):
            continue
        users = liked.users.index[np.unique(liked.rows)]
        table = {"user": liked.users.index[peer["users"]], "item": liked.items.index[peer["items"]]}
        theirs = ndcgs(as_lists(pd.DataFrame(table), users, liked.items), liked)
        doubt = metrics.STANDARD_ERRORS * metrics.standard_error(ours - theirs)
        rows[-1] += [
            f"{theirs.mean():.4f}; {peer['seconds']:.0f}",
            f"{ours.mean() - theirs.mean():+.4f} ± {doubt:.4f}",
            f"{peer['epochs']}; {peer['length']}",
            f"{len(set(peer['items'])) / len(fold.train.compact().items):.1%}",
        ]
    header = ["Live: NDCG@10; processor seconds", "mmmf", "SASRec", "Lead, 95%"]
    print_table([*header, "Its epochs; history", "Its coverage"], rows)


def events(bayes=False, threads=THREADS):
    """anime-watches, in which a fifth of the rows are watches without a rating."""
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
    alone, both = (model_of(bayes, threads).fit(ratings, events=each) for each in (None, watches))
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


def novelty(data=SHOPS, bayes=False, threads=THREADS):
    """The live test at each `novelty`, drawn in docs/images/novelty.png."""
    figure, axes = new_plot("Share of the items that are in any list", "NDCG@10, of the default's")
    rows = []
    for name, colour in zip(few(data), (MODEL, ACCENT, INK), strict=False):
        fold, liked = live_test(name)
        model = model_of(bayes, threads).fit(fold.train).fold_in(fold.newcomers)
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
    figure.savefig(harness.IMAGES / "novelty.png", dpi=110)
    print_table(["Live: NDCG@10; coverage", *NOVELTIES], rows)


PARTS = live, sasrec, windows, replay, events, novelty

if __name__ == "__main__":
    harness.main(PARTS)
