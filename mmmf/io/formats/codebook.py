"""What a file says about its columns besides their cells, and how it stores those cells."""

from typing import Any, Literal, NamedTuple, Self

Program = Literal["SPSS", "Stata", "Excel", "Parquet"]


class Variable(NamedTuple):
    """One column's entry in the codebook of an SPSS or Stata file."""

    label: str | None
    value_labels: dict[Any, str]
    missing: list[tuple[Any, Any]]  # inclusive ranges of codes; Stata's is (".a", ".z")
    format: str | None = None  # "F8.2" in SPSS, "%9.0g" in Stata
    measure: str | None = None  # SPSS's "nominal", "ordinal" or "scale"
    width: int | None = None  # of the column in SPSS's editor
    is_integer: bool = False  # Stata stores the column as byte, int or long

    def is_missing(self, code: Any) -> bool:
        """Return whether the file declares that this code is no answer."""
        return any(
            isinstance(code, str) == isinstance(low, str) and low <= code <= high
            for low, high in self.missing
        )

    @property
    def levels(self) -> list:
        """The labelled codes that are answers, in order. Some files label only the two ends."""
        return sorted(code for code in self.value_labels if not self.is_missing(code))


class Codebook(dict[str, Variable]):
    """A file's variables by name, and its metadata. It reaches a writer in a frame's `attrs`."""

    program: Program | None = None  # the program whose storage `Sheet.stored` follows
    title: str | None = None  # the file's label, or the name of a workbook's sheet
    notes: tuple[str, ...] = ()
    weight: str | None = None  # the variable of SPSS's WEIGHT BY
    epoch: Any = None  # a workbook's day 0
    schema: Any = None  # Parquet's
    unwritten: tuple[str, ...] = ()  # the file's contents that no writer can reproduce

    def __init__(self, **facts: Any) -> None:
        vars(self).update(facts)

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # pandas would copy it for each column and slice that is taken
