"""Files that differ from what a library's defaults assume."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mmmf.errors import InputError, MMMFWarning
from mmmf.io import read_ratings

PAIRS = {"user": [1, 2], "item": [1, 1], "rating": [1, 2]}


def test_decimal_ids_and_ratings_are_plain_numbers(tmp_path, cells):
    column = pa.array([Decimal(0), Decimal(10)], pa.decimal128(38, 9))
    table = pa.table({"user": column, "item": column, "rating": pa.array([1, 2]).cast(column.type)})
    pq.write_table(table, path := tmp_path / "in.parquet")
    assert cells(read_ratings(path)) == cells(read_ratings(table.to_pandas()))
    assert read_ratings(path).users.index.tolist() == [0, 10]


def test_sparks_date_for_never_is_no_time(tmp_path):
    table = pa.table(PAIRS | {"time": [datetime(2024, 1, 1), datetime(9999, 12, 31)]})
    path = tmp_path / "in.parquet"
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    with pytest.warns(MMMFWarning, match="9999-12-31"):
        np.testing.assert_equal(read_ratings(path).times, [1_704_067_200, np.nan])


def test_a_partition_may_start_with_an_underscore(file, tmp_path):
    for day, folder in enumerate(["_day=1", "_day=2", "_temporary"]):
        file(f"user,item,rating\n{day},a,1\n{day},b,2\n", f"table/{folder}/0.csv")
    assert read_ratings(tmp_path / "table").users.index.tolist() == [0, 1]


@pytest.mark.parametrize("title", ["", "Batch 7\n"])
def test_rows_may_leave_out_the_last_columns_of_the_header(title, file):
    text = title + "user,item,rating,Approve,Reject\na,x,1\nb,x,2,yes\nc,x,3\nd,x,3\n"
    assert len(read_ratings(file(text))) == 4
    with pytest.raises(InputError, match=r"line \d: 2 cells where the table has 5"):
        read_ratings(file(text + "e,x\n"))
