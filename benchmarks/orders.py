"""How often the reader doubts a true order, and how often it finds a planted code.

The tables are the questionnaires and panels under MMMF_DATA, and the most rated films of ml-100k.
"""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness
from mmmf.io import read

SAMPLES, SIZES, SHARE = harness.size(10, 1), (100, 300, 1000), 0.05
NOMINAL = ["vote", "schoolNR"]  # these have no order, so a doubt about them is no false alarm
BATTERIES = {"bfi": r"^[ACENO]\d", "gss": "^nat", "personality": "^q_", "sf36": "^B9"}


def tables(data: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    for path in [*sorted(data.glob("populations/*.csv")), data / "bfi/bfi.csv"]:
        yield path.stem, pd.read_csv(path).drop(columns=NOMINAL, errors="ignore")
    for path in sorted(data.glob("surveys/*/train.csv")):
        yield path.parent.name, pd.read_csv(path)
    for path in sorted(data.glob("wine-quality/*.csv")):
        yield path.stem, pd.read_csv(path, sep=";")
    for path in [*sorted(data.glob("panels/*/ratings.csv")), data / "ml-100k/u.data"]:
        ratings = read(path).ratings.to_frame()
        most = ratings[ratings["item"].isin(ratings["item"].value_counts().index[:200])]
        yield path.parent.name, most.pivot(index="user", columns="item", values="rating")


def doubts(table: pd.DataFrame) -> list[str]:
    guesses = read(table, whole=True).interpretation.guesses
    return [str(g) for g in guesses if " is a level of " in g.what or "no order" in g.what]


def alarms():
    """The doubts about each table, about samples of it, and about samples with a planted code."""
    rng, rows = np.random.default_rng(0), []
    for name, table in islice(tables(Path(os.environ["MMMF_DATA"])), harness.size(None, 3)):
        row: dict = {"table": name, "whole": len(doubts(table))}
        for size in (size for size in SIZES if size < len(table)):
            samples = [table.sample(size, random_state=seed) for seed in range(SAMPLES)]
            row[f"false {size}"] = sum(bool(doubts(sample)) for sample in samples)
            if name in BATTERIES:
                found = 0
                for number, sample in enumerate(samples):
                    answers = sample.filter(regex=BATTERIES[name])
                    code = answers.max(axis=None) + 1 if number % 2 else answers.min(axis=None) - 1
                    planted = answers.mask(rng.random(answers.shape) < SHARE, code)
                    found += any(text.startswith(f"{code:g} is") for text in doubts(planted))
                row[f"found {size}"] = found
        rows.append(row)
    print(f"Doubts about each whole table, and the samples of {SAMPLES} with a doubt:")
    print(pd.DataFrame(rows).set_index("table").astype("Int64").to_string())


PARTS = [alarms]

if __name__ == "__main__":
    harness.main(PARTS)
