"""The splits behind the accuracy figures.

Of n ratings, the test rows are `default_rng(0).permutation(n)[:n // d]`. For ml-1m, d is 10 and the
rows are sorted by user, then item. Elsewhere d is 5 and the rows are in the file's order. A folder
that has train.tsv and test.tsv already is used as it is, and ml-100k has its official split u1.
"""

import numpy as np

import mmmf

# What MovieLens does not cover must be fetched from its publisher into MMMF_DATA/NAME.
OTHERS = {
    "filmtrust": ("ratings.txt", {}),
    "movietweetings-100k": ("ratings.dat", {}),
    "bfi": ("bfi.csv", {"items": "[ACENO][1-5]"}),
}


def prepared(name, given, made):
    """Return the training and test files, from the folder `given` or else written to `made`."""
    if name == "ml-100k":
        return [given / "u1.base", given / "u1.test"]
    folder = given if (given / "test.tsv").exists() else made
    files = [folder / "train.tsv", folder / "test.tsv"]
    if not files[1].exists():
        made.mkdir(parents=True, exist_ok=True)
        for part, file in zip(make(name, given), files, strict=True):
            part.to_csv(file, sep="\t", header=False, index=False)
    return files


def make(name, folder):
    if name in OTHERS:
        ratings = mmmf.read_ratings(folder / OTHERS[name][0], **OTHERS[name][1])
    else:
        ratings = mmmf.datasets.load(name)
    frame = ratings.to_frame()[["user", "item", "rating"]]
    if name == "ml-1m":
        frame = frame.sort_values(["user", "item"])
    held_out = np.zeros(n := len(frame), bool)
    held_out[np.random.default_rng(0).permutation(n)[: n // (10 if name == "ml-1m" else 5)]] = True
    return frame[~held_out], frame[held_out]
