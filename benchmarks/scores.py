"""`item_scores` on panels of raters: its accuracy, robustness, intervals and time."""

import numpy as np
import pandas as pd
from scipy.special import ndtr
from scipy.stats import rankdata

import mmmf
from benchmarks import harness
from mmmf.estimators.scores import Scores

PEERS = "z-scores (sureal)", "ITU-T P.910 (sureal)", "Dawid-Skene (crowd-kit)"
SIMULATIONS = {
    "60 items, 15 raters, 3 ratings an item": (20, 60, 15, 3, 5, 0.7),
    "12 items, 5 raters, 3 an item, 10 levels": (40, 12, 5, 3, 10, 0.7),
    "80 items, 12 raters, 4 an item, 100 levels": (12, 80, 12, 4, 100, 0.4),
    "50 items, 24 raters, who rate them all": (12, 50, 24, 24, 5, 0.7),
    "300 items, 1,000 noisy raters, 20 an item": (3, 300, 1000, 20, 5, 1.5),
}


def panel(name):
    frame = pd.read_csv(harness.data_folder(f"panels/{name}") / "ratings.csv")
    return frame.rename(columns={"rater": "user"})[["user", "item", "rating"]]


def thinned(frame, kept, seed):
    """Each item's first few ratings after a shuffle, and the mean of the rest as the truth."""
    frame = frame.sample(frac=1, random_state=seed)
    is_kept = frame.groupby("item").cumcount() < kept
    return frame[is_kept], frame[~is_kept].groupby("item")["rating"].mean()


def tests():
    gold = pd.read_csv(harness.data_folder("panels/web-relevance") / "gold.csv", index_col=0)
    cases = {
        "sureal-nflx": [thinned(panel("sureal-nflx"), 4, seed) for seed in harness.few(range(5))],
        "web-relevance": [(panel("web-relevance"), gold["gold"])],
        "vcc2018": [thinned(panel("vcc2018"), 2, 0)],
    }
    return dict(harness.few(cases.items()))


def correlation(frame, truth):
    return mmmf.item_scores(frame).set_index("item")["score"].corr(truth, "spearman")


def accuracy():
    """Spearman's correlation of each method's scores with the truth."""
    columns = {}
    for name, cases in tests().items():
        whole = pd.concat([frame for frame, _ in cases], keys=range(len(cases)))
        arrays = {"rows": whole["user"], "columns": whole["item"], "values": whole["rating"]}
        theirs = harness.run_peer("panels", panels=whole.index.codes[0], **arrays)
        found = []
        for number, (frame, truth) in enumerate(cases):
            means = frame.groupby("item")["rating"].mean()
            peers = theirs["scores"][number] if theirs else [np.nan] * len(PEERS)
            others = [means, *(pd.Series(scores, means.index) for scores in peers)]
            others = [scores.corr(truth, "spearman") for scores in others]
            found.append([*others, correlation(frame, truth)])
        columns[name] = np.mean(found, axis=0)
    table = pd.DataFrame(columns, ["The mean", *PEERS, "mmmf"])
    harness.print_table(["", *table], table.round(4).itertuples())


def careless():
    """Add 5 raters to sureal-nflx's 26: to the test with 4 ratings an item, and to the whole."""
    whole, rows = panel("sureal-nflx"), []
    for is_thinned in harness.few([True, False]):
        for kind in "at random", "one level":
            found = []
            for seed in harness.few(range(10)):
                random, items = np.random.default_rng(seed), whole["item"].unique()
                frame, truth = thinned(whole, 4, seed)
                if not is_thinned:
                    frame, truth = whole, whole.groupby("item")["rating"].mean()
                count, added = len(frame) // 26, []
                for user in range(101, 106):
                    given = random.integers(1, 6, count) if kind == "at random" else user - 100
                    rated = random.choice(items, count, replace=False)
                    added.append(pd.DataFrame({"user": user, "item": rated, "rating": given}))
                both = Scores.of(mmmf.read_ratings(pd.concat([frame, *added])))
                change = both.items.set_index("item")["score"].corr(truth, "spearman")
                flagged = (both.users["careless"] > 0.5).groupby(both.users["user"] > 100).mean()
                found.append([change - correlation(frame, truth), flagged[True], flagged[False]])
            rows.append([kind, count, *np.mean(found, axis=0).round(3)])
    harness.print_table(["Answers", "Ratings each", "Change", "Flagged", "Others flagged"], rows)


def simulated(seed, n_items, n_raters, each, n_levels, noise):
    """Raters who differ in leniency, noise and spread; and what each would give to each item."""
    random = np.random.default_rng(seed)
    latents = random.normal(size=(n_items, 1)) + random.normal(0, 0.5, n_raters)
    noises = noise * random.lognormal(0, 0.3, n_raters)
    thresholds = np.linspace(-3, 3, n_levels + 1)[1:-1] * random.lognormal(0, 0.2, (n_raters, 1))
    expected = 1 + ndtr((latents[..., None] - thresholds) / noises[:, None]).sum(axis=2)
    given = 1 + (random.normal(latents, noises)[..., None] > thresholds).sum(axis=2)
    users = random.random(given.shape).argsort(axis=1)[:, :each].ravel()
    items = np.arange(n_items).repeat(each)
    frame = pd.DataFrame({"user": users, "item": items, "rating": given[items, users]})
    return mmmf.read_ratings(frame, levels=range(1, n_levels + 1)), expected


def coverage():
    """How often the 90% intervals hold the truth."""
    rows = []
    for name, (runs, *design) in harness.few(SIMULATIONS.items()):
        held = []
        for ratings, expected in (
            simulated(1000 + seed, *design) for seed in harness.few(range(runs))
        ):
            found = Scores.of(ratings)
            items, users = found.items.sort_values("item"), found.users
            truth = expected[:, users["user"]].mean(axis=1)
            triples = [
                (items["low"], truth, items["high"]),
                (items["rank_low"], rankdata(-truth), items["rank_high"]),
                (users["low"], expected.mean(axis=0)[users["user"]], users["high"]),
            ]
            held.append([np.mean((low <= true) & (true <= high)) for low, true, high in triples])
        rows.append([name, *np.mean(held, axis=0).round(3)])
    harness.print_table(["Panel", "Scores", "Ranks", "Leniencies"], rows)


def speed():
    """The time of the scores beside that of the default Bayesian fit."""
    tables = {name: cases[0][0] for name, cases in tests().items()}
    tables["ml-1m"], rows = harness.data_folder("ml-1m") / "ratings.dat", []
    for name, table in harness.few(tables.items()):
        ratings = mmmf.read_ratings(table)
        works = mmmf.item_scores, harness.estimator(mmmf.BayesianMMMF).fit
        seconds = [harness.median_seconds(lambda w=w, r=ratings: w(r), 1) for w in works]
        rows.append([f"Scores of {name}", "The Bayesian fit", *seconds])
    harness.print_ratios(*rows)


PARTS = accuracy, careless, coverage, speed

if __name__ == "__main__":
    harness.main(PARTS)
