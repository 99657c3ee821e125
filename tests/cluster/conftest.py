"""These tests share one cluster of real processes, on loopback."""

import numpy as np
import pytest

import mmmf
from mmmf.synthetic import generate


@pytest.fixture(scope="session")
def processes():
    pytest.importorskip("distributed")
    from mmmf.cluster.workers import local_cluster

    with local_cluster(2) as processes:
        yield processes


@pytest.fixture
def address(processes):
    processes.wait_for_workers(2, timeout=120)  # a test may have killed one
    return processes.scheduler_address


@pytest.fixture
def client(address):
    from distributed import Client

    with Client(address) as client:
        yield client


@pytest.fixture(scope="session")
def frame():
    """In order of pair, which is when a cluster makes one machine's test split."""
    frame = generate(300, 120, 6000, rank=3).to_frame()
    return frame.sort_values(["user", "item"], ignore_index=True)


@pytest.fixture(scope="session")
def write_parts():
    def write(frame, folder, suffix="parquet", n_parts=5):
        folder.mkdir(exist_ok=True)
        for number, rows in enumerate(np.array_split(np.arange(len(frame)), n_parts)):
            part = frame.iloc[rows]
            getattr(part, f"to_{suffix}")(folder / f"part-{number}.{suffix}", index=False)
        return folder

    return write


@pytest.fixture(scope="session")
def folder(frame, write_parts, tmp_path_factory):
    return write_parts(frame, tmp_path_factory.mktemp("ratings"))


@pytest.fixture(scope="session")
def assert_same_model():
    def check(one, other):
        one, other = (m if isinstance(m, mmmf.MMMF) else mmmf.load(m) for m in (one, other))
        assert one.regularization_ == other.regularization_
        for name in "user_factors_", "item_factors_", "user_offsets_", "thresholds_":
            assert getattr(one, name).equals(getattr(other, name)), name

    return check
