import subprocess
import sys

import pytest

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
