"""Questionnaires: accuracy, speed beside R's mice, and growth.

The surveys are read from MMMF_DATA/surveys/NAME/train.csv and test.csv.
"""

import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import mmmf
from benchmarks import harness

DRAWS = harness.size(20, 2)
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
    folder = harness.data_folder(f"surveys/{name}")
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


def has_mice():
    """Return whether R is on the PATH, and say so if it is not."""
    return bool(shutil.which("Rscript") or harness.NotRun("R's mice"))


def mice(table, method="default", nominal=()):
    """Return the imputations of the table by R's mice, and its seconds."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "table.csv"), index=False)
        command = ["Rscript", harness.HERE / "peers" / "run_mice.R", folder, str(DRAWS), method]
        finished = subprocess.run([*command, *nominal], check=True, capture_output=True)
        imputed = pd.read_csv(Path(folder, "imputed.csv"))
    return [draw for _, draw in imputed.groupby(".imp")], float(finished.stdout)


def accuracy():
    """MAE and log-loss on the hidden answers: the mean of three seeds, and the worst of them."""
    splits = {"bfi": harness.split("bfi")}
    for name in "sf36", "gss", "cces":
        table, hidden = survey(name)
        train = mmmf.read_ratings(table.reset_index())
        rows, columns = train.users.locate(hidden.id), train.items.locate(hidden.question)
        codes = train.scale.encode(hidden.answer)
        splits[name] = train, replace(train, rows=rows, columns=columns, codes=codes)
    lines = []
    for name, thresholds in harness.few([*((name, "item") for name in splits), ("bfi", "user")]):
        train, test = splits[name]
        models = (
            harness.estimator(mmmf.BayesianMMMF, thresholds=thresholds, random_state=n)
            for n in harness.few(range(3))
        )
        found = [mmmf.evaluate(model.fit(train), test) for model in models]
        figures = np.array([(each.mae, each.log_loss) for each in found])
        summary = *figures[0], *figures.mean(axis=0), *figures.max(axis=0)
        lines.append((name, thresholds, *(f"{figure:.4f}" for figure in summary)))
    measures = [f"{m}{of}" for of in ("", ", mean", ", worst") for m in ("MAE", "Log-loss")]
    harness.print_table(["Survey", "Thresholds", *measures], lines)


def speed():
    """Fitting cces and drawing 20 tables, beside mice's default."""
    table, imputer = (
        survey("cces")[0][: harness.size(None, 200)],
        harness.estimator(mmmf.OrdinalImputer),
    )
    ours = harness.median_seconds(lambda: imputer.fit(table).sample(table, DRAWS))
    harness.print_ratios(("mice's default", "mmmf", mice(table)[1] if has_mice() else np.nan, ours))


def growth():
    """`mmmf fill` on 100 questions, with a fifth of the answers missing."""
    random, lines = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        for n_people in harness.size([10_000, 100_000], [200]):
            table, path = (
                simulated(n_people, harness.size(100, 8), random),
                Path(folder, "survey.csv"),
            )
            table.mask(random.random(table.shape) < 0.2).to_csv(
                path, float_format="%g", index_label="id"
            )
            seconds, peak = harness.run_command(
                "fill", path, "-o", f"{folder}/filled.csv", "--quiet", *harness.SWEEP_FLAGS
            )
            lines.append((f"{n_people:,}", f"{seconds:.1f}", f"{peak:.2f}"))
    harness.print_table(["People", "Seconds", "Peak GB"], lines)


PARTS = accuracy, speed, growth

if __name__ == "__main__":
    harness.main(PARTS)
