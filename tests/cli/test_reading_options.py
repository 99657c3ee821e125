import subprocess
import sys

import pytest
from command_line import run

import mmmf
from mmmf.cli.reading_options import ReadingOptions
from mmmf.errors import InputError


def test_flags_become_the_keywords_of_python():
    options = ReadingOptions(
        user_columns="u*", levels="1..7", item_levels=["Q1*, R = 1..5", "S=a,b"]
    )
    assert options.keywords == {
        "users": "u*",
        "levels": {"Q1*, R": "1..5", "S": "a,b", "*": "1..7"},
    }


def test_item_levels_need_items_and_levels():
    with pytest.raises(InputError, match=r'"Q1\*=1..5", not \'1..5\''):
        _ = ReadingOptions(item_levels=["1..5"]).keywords


def test_reading_pairs_imports_nothing_heavy(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("user,item\nann,tea\nbo,jam\n")
    code = "import sys, mmmf.io; mmmf.io.read_pairs(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    loaded = set(done.stdout.split())
    assert "pyarrow.csv" in loaded
    assert not loaded & {"scipy", "sklearn", "numba", "openpyxl", "fsspec", "pyarrow.parquet"}


def test_a_column_of_dates_that_is_not_read_is_named(tmp_path):
    path = tmp_path / "export.csv"
    path.write_text("user,item,rating,when\n1,1,5,2024-01-31\n1,2,3,2024-02-01\n2,1,4,2024-02-02\n")
    assert "ignored the dates in 'when', unless --time" in run("info", path).stdout
    assert "ignored" not in run("info", path, "--time", "when").stdout


def test_a_night_on_which_nobody_rated_twice_casts_no_doubt_on_well_named_columns(tmp_path):
    model, night = tmp_path / "films.mmmf", tmp_path / "night.csv"
    mmmf.MMMF(2).fit(mmmf.datasets.sample()).save(model, recommender=False)
    night.write_text(
        "userId,movieId,rating,device\n" + "".join(f"{n},{n},4,tv\n" for n in range(30))
    )
    assert "Warning" not in run("update", model, night, "-o", model).stderr
