"""The record of what a reader decided without being told."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mmmf.data.cells import listed
from mmmf.errors import InputError, warn


@dataclass(frozen=True)
class Guess:
    """One decision that the reader made without being told, with its evidence.

    `mmmf info` lists every guess. A weak guess, or *doubt*, may well be wrong, so it is also a
    warning.
    """

    what: str  # "line 1 is a header"
    evidence: str  # follows "since": "it has words over columns of numbers"
    samples: list  # a few of the cells that it concerns
    remedy: str  # a sentence that names the option to settle it
    is_weak: bool = False

    def __str__(self) -> str:
        samples = f" ({listed(self.samples, 5)})" if len(self.samples) else ""
        return f"{self.what}{samples}, since {self.evidence}. {self.remedy}".rstrip()


@contextmanager
def reporting_guesses(source: str, guesses: list[Guess]) -> Iterator[None]:
    """After a block that reads a table, warn of its weak guesses.

    If the block raises InputError, add the guesses to that message instead: they may be the cause.
    """
    try:
        yield
    except InputError as error:
        doubts = (f"It was guessed that {guess}" for guess in guesses if guess.is_weak)
        error.args = (" ".join([str(error), *doubts]),)
        raise
    for guess in guesses:
        if guess.is_weak:
            warn(f"{source}: guessed that {guess}")
