"""One pass over one side's shards, and the traffic that it takes.

Each side's parameters are cut into pieces that lie with their shards. A piece is sent from the
driver only if the driver has changed it since the workers last saw it. The rows that a shard needs
of the other side go from worker to worker, as parcels. So the driver's traffic grows with the
model, and not with the number of workers.

Pieces cannot be recomputed. If one is lost with its worker, or a worker stays paused, the pass
starts again from the driver's arrays, which it changes only once every result is in.
"""

from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np
from distributed import Future

from mmmf.cluster.sharded import Sharded, spans
from mmmf.cluster.shards import Shard
from mmmf.cluster.workers import Stalled, worker_threads
from mmmf.compute.alignment import aligned_zeros
from mmmf.compute.threads import Pool
from mmmf.data.csr import CSR
from mmmf.errors import FitError

_ATTEMPTS = 5

Arrays = list[np.ndarray]  # each has a row for every row of one side, or of one shard


class Piece(NamedTuple):
    arrays: Arrays  # a shard's parameters; none from work that leaves them as they are
    further: Arrays  # whatever else the work found for each row


class Given(NamedTuple):
    """What a pass works on: whole on the driver, and cut down to a shard's rows on a worker."""

    own: Arrays  # the parameters that the pass may change
    other: Arrays  # the other side's
    fixed: Arrays  # whatever else there is for each of its own rows


Work = Callable[[CSR, Pool, Given], Piece]


class _Held(NamedTuple):
    """A piece on a worker, and what is in it."""

    future: Future
    home: str
    arrays: Arrays

    def serves(self, home: str, arrays: Arrays) -> bool:
        is_there = self.home == home and self.future.status == "finished"
        is_alike = len(arrays) == len(self.arrays)
        return is_there and is_alike and all(map(np.array_equal, arrays, self.arrays))


class Exchange:
    def __init__(self, ratings: Sharded) -> None:
        self._ratings, self._cluster = ratings, ratings.cluster
        self._held: dict[tuple[str, bool, int], _Held] = {}

    def run(self, by_user: bool, work: Work, given: Given) -> Arrays:
        """Do `work` on each shard. Writes its changes to `given.own`, and gives what it found."""
        for _ in range(_ATTEMPTS):
            self._cluster.settle()
            try:
                futures = self._submit(by_user, work, given)
                pieces = self._cluster.gather(futures)
                break
            except (CancelledError, OSError, Stalled) as error:
                self._held.clear()
                failure = error.with_traceback(None)  # whose frames would keep the tasks alive
        else:
            raise FitError(
                f"A pass over the ratings failed {_ATTEMPTS} times ({failure!r}). Check that the"
                " workers are alive and have enough memory, and that this machine can reach them."
            ) from failure
        for at, (rows, piece) in enumerate(zip(self._slices(by_user), pieces, strict=True)):
            if piece.arrays:
                home = self._cluster.homes[at]
                self._held["parameters", by_user, at] = _Held(futures[at], home, piece.arrays)
                for whole, part in zip(given.own, piece.arrays, strict=True):
                    whole[rows] = part
        return [np.concatenate(parts) for parts in zip(*(p.further for p in pieces), strict=True)]

    def _submit(self, by_user: bool, work: Work, given: Given) -> list[Future]:
        cluster, n = self._cluster, len(self._cluster)
        sides = self._ratings.item_shards, self._ratings.user_shards
        parcels, futures = [], []
        for at, shard in enumerate(sides[not by_user]):
            piece = self._piece("parameters", not by_user, at, given.other)
            parcels.append(cluster.map(at, _pack, [shard] * n, [piece] * n, range(n)))
        for at, shard in enumerate(sides[by_user]):
            own = self._piece("parameters", by_user, at, given.own)
            fixed = self._piece("fixed", by_user, at, given.fixed)
            arriving = (sent[at] for sent in parcels)
            futures.append(cluster.submit(at, _run, work, shard, own, fixed, *arriving))
        return futures

    def _piece(self, kind: str, by_user: bool, at: int, whole: Arrays) -> Future:
        """A shard's rows of these arrays at its home. They are sent unless they are there."""
        rows, home = self._slices(by_user)[at], self._cluster.homes[at]
        arrays, held = [array[rows] for array in whole], self._held.get((kind, by_user, at))
        if held is None or not held.serves(home, arrays):
            copies = [array.copy() for array in arrays]
            held = _Held(self._cluster.scatter(at, Piece(copies, [])), home, copies)
            self._held[kind, by_user, at] = held
        return held.future

    def _slices(self, by_user: bool) -> list[slice]:
        bounds = self._ratings.user_bounds if by_user else self._ratings.item_bounds
        return [slice(*span) for span in spans(bounds)]


def _pack(shard: Shard, piece: Piece, to: int) -> Arrays:
    route = shard.routes[to]
    if len(route) == len(shard.rows):
        return piece.arrays
    return [array.take(route, axis=0) for array in piece.arrays]


def _run(work: Work, shard: Shard, own: Piece, fixed: Piece, *parcels: Arrays) -> Piece:
    """The kernels change arrays in place, so they get copies: Dask may run a task twice."""
    copies = [_stacked(array) for array in own.arrays]
    other = [_stacked(*arrays) for arrays in zip(*parcels, strict=True)]
    with Pool(worker_threads()) as pool:
        return work(shard.rows, pool, Given(copies, other, fixed.arrays))


def _stacked(*arrays: np.ndarray) -> np.ndarray:
    shape = sum(map(len, arrays)), *arrays[0].shape[1:]
    return np.concatenate(arrays, out=aligned_zeros(shape, arrays[0].dtype))
