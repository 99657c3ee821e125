"""Writing a file so that a kill or a full disk leaves the earlier one whole."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mmmf.errors import InputError
from mmmf.places import Address, locate

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


def writable(path: str | os.PathLike[str]) -> Path:
    """The path, unless it is an address or a folder."""
    target = locate(path)
    if isinstance(target, Address):
        raise InputError(f"Cannot write {target}: write to this machine, and copy the file there.")
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    return target


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, with the same endings. It becomes `path` if all goes well."""
    target = writable(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device, not to be replaced
            yield target
        else:
            with _unwinding_on_signals(), _draft_of(target) as draft:
                yield draft
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(error.errno, cause, os.fspath(path)) from error


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    target = path.resolve()
    draft = target.with_name(f".{secrets.token_hex(4)}-{path.name[-100:]}")
    try:
        try:
            draft.touch()
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """A signal that would end the process at once ends it after the block has cleaned up."""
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
