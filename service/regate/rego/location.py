"""Places in Rego source."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from msgspec import Struct


class Source:
    """The text of one module or query."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = text

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines[:-1])]

    def position(self, offset: int) -> tuple[int, int]:
        """The row and column of an offset, both counted from 1."""
        row = bisect_right(self._line_starts, offset)
        return row, offset - self._line_starts[row - 1] + 1


class Location(Struct, frozen=True, gc=False):
    """The characters `source.text[start:end]`. It can be in no cycle, so the collector skips it."""

    source: Source
    start: int
    end: int

    @property
    def file(self) -> str:
        return self.source.file

    @property
    def row(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def col(self) -> int:
        return self.source.position(self.start)[1]

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> str:
        """The whole source line on which this starts."""
        return self.source.lines[self.row - 1].rstrip("\r")

    def as_json(self) -> dict[str, str | int]:
        """In the shape of OPA's JSON output."""
        return {"file": self.file, "row": self.row, "col": self.col}

    def __str__(self) -> str:
        position = f"{self.row}:{self.col}"
        return f"{self.file}:{position}" if self.file else position

    def __repr__(self) -> str:
        return f"Location({self})"


NOWHERE = Location(Source("", ""), 0, 0)
