"""Writing a file so that a kill or a full disk leaves the earlier one whole."""

import errno
import os
import re
import secrets
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mmmf.errors import InputError
from mmmf.places import Address, locate

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def writable(path: str | os.PathLike[str]) -> Path:
    """Return `path` as a Path. Raise InputError if it is a URL, a folder or a read-only file."""
    target = locate(path)
    if isinstance(target, Address):
        raise InputError(f"Cannot write {target}: write to this machine, and copy the file there.")
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if target.is_file() and _descriptor(target) is None and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    return target


def is_ordinary_file(path: Path) -> bool:
    """Return whether writing makes a new file at `path`, and does not feed a pipe or device."""
    return not path.exists() or (path.is_file() and _descriptor(path) is None)


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds."""
    target = writable(path)
    with _failing_by_name(path):
        if target.exists() and not target.is_file():  # a pipe or a device
            yield target
            return
        with _unwinding_on_signals(), _draft_of(target) as draft:
            yield draft
            if (descriptor := _descriptor(target)) is None:
                _replace(target.resolve(), draft)
                return
            # Opening /dev/stdout anew would erase the log that it is being appended to.
            with draft.open("rb") as source, os.fdopen(descriptor, "wb", closefd=False) as stream:
                shutil.copyfileobj(source, stream)


@contextmanager
def rehearsal(path: str | os.PathLike[str], copies: float) -> Iterator[Path]:
    """Yield a temporary path for a trial write of `path`, and delete the file afterwards.

    Raise OSError if the disk has no room for `copies` times the size of the trial file.
    """
    target = writable(path)
    with _failing_by_name(path), _unwinding_on_signals(), _draft_of(target) as draft:
        yield draft
        size, disk = draft.stat().st_size, shutil.disk_usage(draft.parent)
        # The trial file may be larger than the result. A mounted bucket may report no size.
        if is_ordinary_file(target) and disk.total and size * (copies / 2 - 1) > disk.free:
            raise OSError(errno.ENOSPC, "")


@contextmanager
def _failing_by_name(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make any OSError in the block name `path`, and not the temporary file."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno, cause, os.fspath(path)) from error


def _descriptor(path: Path) -> int | None:
    """Return the open file descriptor that a path such as /dev/stdout or /dev/fd/3 names."""
    if found := re.fullmatch(r"/(dev|proc/self)/fd/(\d+)", path.as_posix()):
        return int(found[2])
    return _descriptor(path.parent / path.readlink()) if path.is_symlink() else None


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """Create an empty temporary file for `path`, yield its path, and delete it afterwards."""
    folder = path.resolve().parent if is_ordinary_file(path) else Path(tempfile.gettempdir())
    draft = folder / f".{secrets.token_hex(4)}-{path.name[-100:]}"
    try:
        try:
            draft.touch(0o600 if path.exists() else 0o666)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()


def _replace(target: Path, draft: Path) -> None:
    """Put the draft in the target's place, with its owner, group, permissions and access lists."""
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    if target.exists():
        earlier = target.stat()
        # Anyone may keep the group, but only root the owner. Some file systems have neither.
        for owner in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
            with suppress(OSError, AttributeError):
                os.chown(draft, *owner)
        with suppress(OSError):
            shutil.copystat(target, draft)
            os.utime(draft)
    try:
        draft.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        shutil.copyfile(draft, target)  # a file that is mounted alone, as into a container


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exception, so that the block cleans up before the exit."""
    received = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    fatal = [n for n in _SIGNALS if is_main and signal.getsignal(n) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, unwind)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
