import hashlib
import threading
import warnings
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

from mmmf import datasets
from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read, read_features, read_ratings, read_titles

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A local server in the publishers' place, and the folder that it serves."""
    (served := tmp_path / "served").mkdir()
    with zipfile.ZipFile(served / "ml-10m.zip", "w") as archive:
        archive.writestr("ml-10M100K/ratings.dat", "1::5::4::900000000\n2::5::3::900000001\n")
    (served / "winequality-red.csv").write_text('"pH";"quality"\n3.5;6\n')
    for path in served.iterdir():
        monkeypatch.setitem(
            datasets._SHA256, path.name, hashlib.sha256(path.read_bytes()).hexdigest()
        )
    monkeypatch.delenv("MMMF_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)
    ) as server:
        for name in ("_MOVIELENS_URL", "_WINE_URL"):
            monkeypatch.setattr(datasets, name, f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield served
        server.shutdown()


def test_a_download_is_kept(publisher):
    assert datasets.load("ml-10m").values.tolist() == [4, 3]
    (publisher / "ml-10m.zip").unlink()
    assert datasets.load("ml-10m").values.tolist() == [4, 3]
    X, y = datasets.wine_quality("red")
    assert (X.to_dict("list"), y.tolist()) == ({"pH": [3.5]}, [6])


def test_a_changed_or_absent_download_is_refused(publisher, tmp_path):
    (publisher / "winequality-red.csv").write_text("something else")
    with pytest.raises(InputError, match="SHA256"):
        datasets.wine_quality("red")
    with pytest.raises(InputError, match=r"(?s)404.*MMMF_DATA"):
        datasets.load("ml-1m")
    assert not list((tmp_path / "cache").iterdir())


def test_a_local_copy_comes_first(publisher, tmp_path, monkeypatch):
    (tmp_path / "own/ml-10m").mkdir(parents=True)
    (tmp_path / "own/ml-10m/ratings.dat").write_text("1::5::1\n2::5::2\n")
    monkeypatch.setenv("MMMF_DATA", str(tmp_path / "own"))
    assert datasets.load("ml-10m").values.tolist() == [1, 2]


def test_an_unknown_name_is_refused():
    with pytest.raises(InputError, match="ml-100k"):
        datasets.load("netflix")


def test_the_sample_files_are_what_the_generator_gives():
    on_disk, generated = read_ratings(DATA / "sample.csv"), datasets.sample()
    assert on_disk.to_frame().equals(generated.to_frame())
    assert read_features(DATA / "sample-items.csv").to_dict() == datasets.sample_items().to_dict()
    assert (DATA / "sample.csv").stat().st_size < 1_000_000


@pytest.mark.parametrize(
    ("name", "count", "shape", "scale"),
    [
        ("ml-100k/u.data", 100_000, (943, 1682), "1 to 5"),
        ("ml-100k/u1.base", 80_000, (943, 1650), "1 to 5"),
        ("ml-latest-small/ratings.csv", 100_836, (610, 9724), "0.5 to 5 by 0.5"),
        ("filmtrust/ratings.txt", 35_494, (1508, 2071), "0.5 to 4 by 0.5"),
        ("movietweetings-100k/ratings.dat", 100_000, (16_554, 10_506), "0 to 10"),
    ],
)
def test_published_files_need_no_options(name, count, shape, scale, real_data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MMMFWarning)
        ratings = read_ratings(real_data / name)
    assert (len(ratings), ratings.shape, str(ratings.scale)) == (count, shape, scale)


def test_reference_splits_read_row_for_row(real_data):
    paths = sorted(real_data.glob("*/t*.tsv"))
    assert paths
    for path in paths:
        assert np.array_equal(read_ratings(path, user=1).values, np.loadtxt(path, usecols=2)), path


def test_a_real_survey(real_data):
    reading = read(real_data / "bfi/bfi.csv", items="[ACENO][1-5]")
    assert (len(reading.ratings), reading.ratings.shape) == (69_492, (2800, 25))
    assert len(reading.wide.blanks.users) == 2800 * 25 - 69_492
    with pytest.raises(InputError, match=r"'age' is off.*'O5'.*'gender', 'education'.*`items="):
        read_ratings(real_data / "bfi/bfi.csv")


@pytest.mark.parametrize(
    ("name", "count"),
    [("ml-100k/u.item", 1682), ("ml-1m/movies.dat", 3883), ("ml-latest-small/movies.csv", 9742)],
)
def test_published_titles(name, count, real_data):
    titles = read_titles(real_data / name)
    assert (len(titles), titles[1]) == (count, "Toy Story (1995)")


def test_real_sets_load_by_name(real_data):
    assert len(datasets.load("ml-100k")) == 100_000
    assert datasets.wine_quality("white")[0].shape == (4898, 11)
