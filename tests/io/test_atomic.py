"""A write that fails leaves the earlier file, and one that succeeds changes only its contents."""

import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from mmmf.io import write_table

TABLE = pd.DataFrame({"n": np.random.default_rng(0).random(300)})


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".sav", ".zsav", ".dta"])
def test_a_disk_that_fills_even_in_the_last_bytes_leaves_the_earlier_file(suffix, tmp_path):
    pytest.importorskip("pyreadstat")
    resource = pytest.importorskip("resource")
    write_table(TABLE, path := tmp_path / f"out{suffix}")
    earlier, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for short in (1, 8, 12, 24, 27, 1000):  # some of these fall between two of the writer's calls
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) - short, limits[1]))
        try:
            with pytest.raises(OSError) as caught:
                write_table(TABLE, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert caught.value.filename == str(path)
    assert [other.read_bytes() for other in tmp_path.iterdir()] == [earlier]


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such owners")
def test_a_file_that_is_replaced_keeps_its_owner_and_permissions(file):
    path = file("earlier", "out.csv")
    owner = (1234, 5678) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(path, *owner)
    os.utime(path, (0, 0))
    path.chmod(0o640)
    write_table(TABLE, path)
    now = path.stat()
    assert (now.st_uid, now.st_gid, now.st_mode & 0o777) == (*owner, 0o640)
    assert now.st_mtime > 0


@pytest.mark.skipif(os.name != "posix", reason="Windows has no /dev/fd")
def test_a_stream_that_is_appended_to_a_log_keeps_the_log(file, tmp_path):
    log = file("earlier\n", "log")
    with log.open("ab") as stream:
        (link := tmp_path / "stdout").symlink_to(f"/dev/fd/{stream.fileno()}")  # as /dev/stdout is
        write_table(pd.DataFrame({"n": [1]}), link)
    assert log.read_text() == "earlier\nn\n1\n"


@pytest.mark.skipif(os.name != "posix", reason="Windows ends a process without a signal")
def test_sigterm_leaves_the_earlier_file_and_no_draft(file):
    path = file("earlier", "out.csv")
    program = """if True:
        import os, signal, sys, time
        from mmmf.io.atomic import atomic
        with atomic(sys.argv[1]) as draft:
            draft.write_text("half")
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(60)
    """
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -signal.SIGTERM
    assert [other.read_text() for other in path.parent.iterdir()] == ["earlier"]


def test_a_programs_own_signal_handler_is_left_alone(tmp_path):
    before = signal.signal(signal.SIGTERM, print)
    try:
        write_table(TABLE, tmp_path / "out.csv")
        assert signal.getsignal(signal.SIGTERM) is print
    finally:
        signal.signal(signal.SIGTERM, before)
