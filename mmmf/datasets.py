"""Data to try mmmf on: a synthetic sample, MovieLens and Wine Quality.

A real set is read from the folder that the environment variable `MMMF_DATA` names, if it is
there. Otherwise it is downloaded from its publisher once, checked against its SHA-256 and kept in
the user's cache folder. The publishers' terms apply: GroupLens forbids redistribution.
"""

import os
from pathlib import Path

import pandas as pd

from mmmf import synthetic
from mmmf.data import Ratings
from mmmf.errors import InputError
from mmmf.io import read_ratings

__all__ = ["folder", "load", "sample", "sample_items", "wine_quality"]

_MOVIELENS_URL = "https://files.grouplens.org/datasets/movielens/"
_WINE_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/wine-quality/"
_RATINGS_FILES = {
    "ml-100k": "u.data",
    "ml-1m": "ratings.dat",
    "ml-10m": "ratings.dat",
    "ml-20m": "ratings.csv",
    "ml-25m": "ratings.csv",
    "ml-32m": "ratings.csv",
    "ml-latest-small": "ratings.csv",
}
_SHA256 = {
    "ml-100k.zip": "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
    "ml-1m.zip": "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
    "ml-10m.zip": "813c411ccb6122564edfe752e7f80c4dcc5aa25fa94c93622f6877a7ba252862",
    "ml-20m.zip": "96f243c338a8665f6bcc89c53edf6ee39162a846940de6b7c8c48aeada765ff3",
    "ml-25m.zip": "8b21cfb7eb1706b4ec0aac894368d90acf26ebdfb6aced3ebd4ad5bd1eb9c6aa",
    "ml-32m.zip": "e4a68655d7386b8f95f2f2424b2ff975dfdd15ffd59e0d864a14dca43e99d6ee",
    "ml-latest-small.zip": "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
    "winequality-red.csv": "4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e",
    "winequality-white.csv": "76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836",
}


def sample() -> Ratings:
    """Return 36,000 synthetic, dated ratings of 400 invented films. Nothing is downloaded.

    Returns
    -------
    Ratings
        One to five stars from 800 users. Every call returns the same ratings.

    Examples
    --------
    >>> import mmmf
    >>> mmmf.datasets.sample().shape
    (800, 400)
    """
    return synthetic.sample()[0]


def sample_items() -> pd.DataFrame:
    """Return the invented title and genres of each film in `sample()`.

    Returns
    -------
    DataFrame
        The columns `title` and `genres`, indexed by item. It can be passed as `item_features=`.

    Examples
    --------
    >>> import mmmf
    >>> list(mmmf.datasets.sample_items().columns)
    ['title', 'genres']
    """
    return synthetic.sample()[1]


def load(name: str) -> Ratings:
    """Return the ratings of a MovieLens set, downloading it if necessary.

    Parameters
    ----------
    name
        "ml-100k", "ml-1m", "ml-10m", "ml-20m", "ml-25m", "ml-32m" or "ml-latest-small"; or "sample"
        for the synthetic sample.

    Returns
    -------
    Ratings
        The whole set, with its dates.

    Examples
    --------
    >>> import mmmf
    >>> len(mmmf.datasets.load("sample"))
    36000
    """
    return sample() if name == "sample" else read_ratings(folder(name) / _RATINGS_FILES[name])


def folder(name: str) -> Path:
    """Return the folder of a MovieLens set, downloading it if necessary.

    Parameters
    ----------
    name
        The name of a MovieLens set, as for `load`.

    Returns
    -------
    Path
        The folder that holds the set's ratings, its titles, and any users and official splits.

    Examples
    --------
    >>> import mmmf
    >>> (mmmf.datasets.folder("ml-100k") / "u.item").is_file()
    True
    """
    if name not in _RATINGS_FILES:
        raise InputError(f"No MovieLens set is called {name!r}: try {', '.join(_RATINGS_FILES)}.")
    unpacked = "ml-10M100K" if name == "ml-10m" else name
    ratings = _RATINGS_FILES[name]
    if local := _local(f"{name}/{ratings}") or _local(f"{unpacked}/{ratings}"):
        return local.parent
    archive = _download(_MOVIELENS_URL, f"{name}.zip", unzip_to=name)
    return archive.parent / name / unpacked


def wine_quality(color: str = "red") -> tuple[pd.DataFrame, pd.Series]:
    """Return the Wine Quality data of Cortez et al. (2009), downloading it if necessary.

    Parameters
    ----------
    color
        "red" or "white".

    Returns
    -------
    X : DataFrame
        Eleven chemical measurements of each wine.
    y : Series
        The tasters' score for each wine.

    Examples
    --------
    >>> import mmmf
    >>> X, y = mmmf.datasets.wine_quality("red")
    >>> X.shape
    (1599, 11)
    """
    if color not in ("red", "white"):
        raise InputError(f"Wine Quality has red and white wines, not {color!r}.")
    name = f"winequality-{color}.csv"
    table = pd.read_csv(_local(f"wine-quality/{name}") or _download(_WINE_URL, name), sep=";")
    return table.drop(columns="quality"), table["quality"]


def _local(relative: str) -> Path | None:
    """Return the path of this file under the folder `MMMF_DATA`, or None if it is not there."""
    root = os.environ.get("MMMF_DATA")
    return Path(root, relative) if root and Path(root, relative).is_file() else None


def _download(base_url: str, name: str, unzip_to: str | None = None) -> Path:
    """Fetch a file into the cache unless it is there, check its hash, and return its path."""
    import pooch

    processor = pooch.Unzip(extract_dir=unzip_to) if unzip_to else None
    cache = Path(pooch.os_cache("mmmf"))
    try:
        pooch.retrieve(base_url + name, f"sha256:{_SHA256[name]}", name, cache, processor)
    except (OSError, ValueError) as error:  # pooch raises ValueError for the wrong hash
        raise InputError(
            f"Cannot get {base_url}{name}: {error}\nIf you have the data, set MMMF_DATA to the"
            " folder above it."
        ) from error
    return cache / name
