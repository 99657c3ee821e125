"""The record of what a reader decided without being told."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Guess:
    """One decision. A weak one becomes a warning, and `mmmf info` lists them all."""

    what: str  # "line 1 is a header"
    evidence: str
    samples: list  # a few of the cells that it concerns
    remedy: str  # the option that settles it
    is_weak: bool = False
