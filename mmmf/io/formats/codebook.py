"""What SPSS and Stata files say about their columns, beside the cells."""

from typing import Any, NamedTuple, Self


class Variable(NamedTuple):
    """One column's entry in a codebook."""

    label: str | None
    value_labels: dict[Any, str]
    missing: list[tuple[Any, Any]]  # inclusive ranges of codes; Stata's .a is (".a", ".a")
    format: str | None = None  # "F8.2" in SPSS, "%9.0g" in Stata
    measure: str | None = None  # SPSS's "nominal", "ordinal" or "scale"
    width: int | None = None  # of the column in SPSS's editor

    def is_missing(self, code: Any) -> bool:
        """Whether the file declares that this code is no answer."""
        return any(
            isinstance(code, str) == isinstance(low, str) and low <= code <= high
            for low, high in self.missing
        )

    @property
    def levels(self) -> list:
        """The labelled codes that are answers, in order. Some files label only the two ends."""
        return sorted(code for code in self.value_labels if not self.is_missing(code))


class Codebook(dict[str, Variable]):
    """The variables by name. It travels to the writer in a frame's `attrs`."""

    title: str | None = None
    notes: tuple[str, ...] = ()

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # pandas would copy it for each column and slice that is taken
