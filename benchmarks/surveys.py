"""Questionnaires: accuracy, the coverage of pooled intervals, speed beside R's mice, and growth.

The surveys are read from MMMF_DATA/surveys/NAME/train.csv and test.csv.
mice needs Rscript on the PATH: micromamba install -c conda-forge r-mice
"""

import argparse
import os
import subprocess
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness

DRAWS = 20
PEOPLE = 300
# The cumulative shares of each simulated question's levels, some of them skewed or spiked.
SHAPES = [
    [0.1, 0.3, 0.6, 0.85],
    [0.04, 0.07, 0.12, 0.19, 0.26, 0.5, 0.6, 0.74, 0.87, 0.93],
    [0.65],
    [0.35, 0.6, 0.75, 0.9],
    [0.15, 0.35, 0.65, 0.85],
    [0.2, 0.5, 0.8],
    [0.05, 0.15, 0.3, 0.6],
    [0.45],
]


def survey(name):
    """A survey with a fifth of its answers hidden, and those answers."""
    folder = Path(os.environ["MMMF_DATA"], "surveys", name)
    return pd.read_csv(folder / "train.csv", index_col="id"), pd.read_csv(folder / "test.csv")


def simulated(n_people, n_questions, random):
    """Answers that are not from mmmf's model: a skewed trait, a bimodal one, and logistic noise."""
    skewed = (random.gamma(4, size=n_people) - 4) / 2
    bimodal = 0.6 * random.choice([-1, 1], n_people) + 0.6 * random.normal(size=n_people)
    angles = np.linspace(0, 2, n_questions)
    latents = np.outer(skewed, np.cos(angles)) + np.outer(bimodal + 0.4 * skewed, np.sin(angles))
    ranks = pd.DataFrame(latents + random.logistic(0, 0.45, latents.shape)).rank(pct=True)
    return pd.DataFrame(
        {f"q{j + 1}": np.searchsorted(SHAPES[j % len(SHAPES)], ranks[j]) for j in ranks}
    )


def mice(tables, method="default", nominal=()):
    """For each table its imputations, and mice's seconds in all."""
    with tempfile.TemporaryDirectory() as folder:
        stacked = pd.concat(table.assign(table=n) for n, table in enumerate(tables, 1))
        stacked.to_csv(Path(folder, "tables.csv"), index=False)
        command = ["Rscript", harness.HERE / "peers" / "run_mice.R", folder, str(DRAWS), method]
        finished = subprocess.run([*command, *nominal], check=True, capture_output=True)
        seconds = float(finished.stdout)
        imputed = pd.read_csv(Path(folder, "imputed.csv"))
    return [
        [draw for _, draw in own.groupby(".imp")] for _, own in imputed.groupby("table")
    ], seconds


def impute(table, seed=0):
    imputer = mmmf.OrdinalImputer(n_jobs=harness.THREADS, random_state=seed)
    return imputer.fit(table).sample(table, DRAWS)


def accuracy(_):
    """On the hidden answers: the mean over three seeds, and the worst of them."""
    splits = {"bfi": harness.split("bfi")}
    for name in "sf36", "gss", "cces":
        table, hidden = survey(name)
        train = mmmf.read_ratings(table.reset_index())
        rows, columns = train.users.locate(hidden.id), train.items.locate(hidden.question)
        codes = train.scale.encode(hidden.answer)
        splits[name] = train, replace(train, rows=rows, columns=columns, codes=codes)
    lines = []
    for name, thresholds in [*((name, "item") for name in splits), ("bfi", "user")]:
        train, test = splits[name]
        models = (mmmf.BayesianMMMF(thresholds=thresholds, random_state=n) for n in range(3))
        found = [mmmf.evaluate(model.fit(train), test) for model in models]
        figures = np.array([(each.mae, each.log_loss) for each in found])
        summary = *figures[0], *figures.mean(axis=0), *figures.max(axis=0)
        lines.append((name, thresholds, *(f"{figure:.4f}" for figure in summary)))
    measures = [f"{m}{of}" for of in ("", ", mean", ", worst") for m in ("MAE", "Log-loss")]
    harness.print_table(["Survey", "Thresholds", *measures], lines)


def analysis(table):
    """A mean, a proportion, a correlation as Fisher's z and a slope, with sandwich variances."""
    x, y = (((v := table[q].to_numpy(float)) - v.mean()) / v.std() for q in ("q2", "q4"))
    r = np.mean(x * y)
    design = np.column_stack([np.ones(len(table)), table.q4, table.q1])
    solver = np.linalg.pinv(design)
    weights = solver @ table.q2
    influences = [
        table.q2 - table.q2.mean(),
        table.q3 - table.q3.mean(),
        (x * y - r * (x * x + y * y) / 2) / (1 - r * r),
        len(table) * solver[1] * (table.q2 - design @ weights),
    ]
    estimates = table.q2.mean(), table.q3.mean(), np.arctanh(r), weights[1]
    return np.array(estimates), np.square(influences).mean(axis=1) / (len(table) - 3)


def with_gaps(table, random):
    """A third of q2, q3 and q4 goes, as q1 and q5 say, and a tenth of the later ones by chance."""
    standard = (table - table.mean()) / table.std()
    odds = {"q2": standard.q1, "q3": standard.q1 * 0.7 + standard.q5 * 0.5, "q4": standard.q5}
    chances = pd.DataFrame(0.1, table.index, table.columns).assign(q1=0.0, q5=0.0)
    chances = chances.assign(**{q: 1 / (1 + np.exp(1 - 1.2 * odds[q])) for q in odds})
    return table.mask(random.random(table.shape) < chances)


def population(name):
    if name == "simulated":
        return simulated(1_000_000, len(SHAPES), np.random.default_rng(0))
    table, hidden = survey("cces")
    whole = table.fillna(hidden.pivot(index="id", columns="question", values="answer"))
    names = ["whiteadv", "pid7na", "votetrump", "ideo", "religimp", "churchatd", "angryracism"]
    return whole[names].dropna().set_axis([f"q{n + 1}" for n in range(len(names))], axis=1)


def coverage(options):
    """How often 95% intervals hold the population's value, with answers missing at random."""
    people, random = population(options.population), np.random.default_rng(1)
    truth = analysis(people)[0]
    wholes, tables = [], []
    for _ in range(options.samples):
        wholes.append(people.iloc[random.integers(len(people), size=PEOPLE)].reset_index(drop=True))
        tables.append(with_gaps(wholes[-1], random))
    methods = {
        # Two tables that are alike pool to the interval of one.
        "no gaps": lambda: ([whole] * 2 for whole in wholes),
        "complete cases": lambda: (
            [table.dropna(subset=["q2", "q3", "q4"])] * 2 for table in tables
        ),
        "mice": lambda: mice(tables)[0],
        "mmmf": lambda: (impute(table, seed) for seed, table in enumerate(tables)),
    }
    lines = []
    for name in options.methods:
        pooled = [
            mmmf.pool(*zip(*map(analysis, draws), strict=True), df=len(draws[0]) - 3)
            for draws in methods[name]()
        ]
        low, high = (np.array([each[end] for each in pooled]) for end in ("low", "high"))
        covered = ((low <= truth) & (truth <= high)).mean(axis=0)
        biases, widths = ((low + high) / 2 - truth).mean(axis=0), (high - low).mean(axis=0)
        cells = zip(covered, biases, widths, strict=True)
        lines.append((name, *(f"{c:.1%}; {b:+.3f}; {w:.3f}" for c, b, w in cells)))
    header = ["Coverage; bias; width", "Mean", "Proportion", "Correlation", "Slope"]
    harness.print_table(header, lines)


def speed(_):
    """Fitting cces, and drawing 20 tables."""
    table = survey("cces")[0]
    ours = harness.median_seconds(lambda: impute(table))
    harness.print_ratios(
        ("mice's default", "mmmf", mice([table])[1], ours),
        ("mice on ordered factors", "mmmf", mice([table], "ordered")[1], ours),
    )


def growth(_):
    """`mmmf fill` on 100 questions, with a fifth of the answers missing."""
    random, lines = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        for n_people in 10_000, 100_000:
            table, path = simulated(n_people, 100, random), Path(folder, "survey.csv")
            table.mask(random.random(table.shape) < 0.2).to_csv(
                path, float_format="%g", index_label="id"
            )
            del table  # a child's peak memory counts what its parent held
            seconds, peak = harness.run_command(
                "fill", path, "-o", f"{folder}/filled.csv", "--quiet"
            )
            lines.append((f"{n_people:,}", f"{seconds:.1f}", f"{peak:.2f}"))
    harness.print_table(["People", "Seconds", "Peak GB"], lines)


if __name__ == "__main__":
    measures = {each.__name__: each for each in (growth, speed, accuracy, coverage)}
    methods = ["no gaps", "complete cases", "mice", "mmmf"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    parser.add_argument("--samples", type=int, default=300, help="for coverage, at about 4 s each")
    parser.add_argument("--population", choices=["simulated", "cces"], default="simulated")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", category=mmmf.MMMFWarning)
    for name in options.only:
        measures[name](options)
