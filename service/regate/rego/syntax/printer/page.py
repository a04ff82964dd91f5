"""The text written so far, and the comments that are still to be placed in it."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import NamedTuple

from regate.rego.location import Location
from regate.rego.syntax.lexer import is_metadata_title

_ROW = attrgetter("row")


class Comment(NamedTuple):
    row: int
    text: str  # with the white space at its end

    @property
    def trimmed(self) -> str:
        return self.text.rstrip()


class Checkpoint(NamedTuple):
    pieces: int
    depth: int
    placed: int
    trailing: Comment | None


class Page:
    def __init__(self, comments: Iterable[Comment] = ()) -> None:
        self.depth = 0
        self.in_line = False
        self.trailing: Comment | None = None  # waits for the end of the current line
        self._comments = list(comments)
        self._placed = 0
        self._pieces: list[str] = []
        self.write = self._pieces.append

    def text(self) -> str:
        text = "".join(self._pieces)
        return text.rstrip("\n") + "\n" if text.endswith("\n") else text

    def indent(self) -> None:
        self.in_line = True
        self.write("\t" * self.depth)

    def ensure_line(self) -> None:
        if not self.in_line:
            self.indent()

    def end_line(self, *, keep_trailing: bool = False) -> None:
        if self.trailing and not keep_trailing:
            self.write(f" {self.trailing.text}")
            self.trailing = None
        self.write("\n")
        self.in_line = False

    def next_line(self) -> None:
        self.end_line()
        self.indent()

    def blank_line(self) -> None:
        if self.in_line:
            self.end_line()
        self.write("\n")

    @contextmanager
    def indented(self) -> Iterator[None]:
        self.depth += 1
        yield
        self.depth -= 1

    @property
    def next_comment(self) -> Comment | None:
        return self._comments[self._placed] if self._placed < len(self._comments) else None

    def has_comment_above(self, row: int) -> bool:
        return (comment := self.next_comment) is not None and comment.row < row

    def has_comment_between(self, first: int, last: int) -> bool:
        at = bisect_right(self._comments, first, self._placed, key=_ROW)
        return at < len(self._comments) and self._comments[at].row < last

    def extract(self, row: int) -> Comment | None:
        """Removes the comment on that row, for a caller that moves the row."""
        at = bisect_left(self._comments, row, self._placed, key=_ROW)
        found = at < len(self._comments) and self._comments[at].row == row
        return self._comments.pop(at) if found else None

    def reach(self, row: int) -> bool:
        """Writes the comments above that row of the source, and keeps its own for the line's end.

        Returns False if another was waiting there, and the line had to be broken for it.
        """
        if (comment := self.next_comment) is None or comment.row > row:
            return True
        if comment.row < row and row - self.comments_above(row) > 1:
            self.blank_line()
        if (comment := self.next_comment) is None or comment.row > row:
            return True
        if not (fits := self.trailing is None):
            self._pieces[-1] = self._pieces[-1].removesuffix(" ")
            self.next_line()
        self.trailing = Comment(row, comment.trimmed)
        self._placed += 1
        return fits

    def comments_above(self, row: int) -> int:
        """Writes them, with one blank line for each gap. Returns the last one's row."""
        previous, in_metadata = 0, False
        while (comment := self.next_comment) and comment.row < row:
            is_title = is_metadata_title(comment.text)
            if previous and (comment.row > previous + 1 or (in_metadata and is_title)):
                self.blank_line()
                in_metadata = False
            in_metadata |= is_title
            self._write_next(comment)
            previous = comment.row
        return previous

    def remaining_comments(self) -> None:
        while comment := self.next_comment:
            self._write_next(comment)

    def _write_next(self, comment: Comment) -> None:
        self._placed += 1
        self.ensure_line()
        self.write(comment.trimmed)
        self.end_line()

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(len(self._pieces), self.depth, self._placed, self.trailing)

    def copy(self, location: Location, since: Checkpoint, *, ends_line: bool) -> None:
        """Replaces what was written since the checkpoint with that source, comments and all."""
        pieces, self.depth, self._placed, self.trailing = since
        del self._pieces[pieces:]
        self.in_line = True
        text, first = location.text, location.row
        last = first + text.count("\n")
        if self.trailing and first <= self.trailing.row < last:
            self.trailing = None
        self.write(text)
        self._placed = bisect_left(self._comments, last, self._placed, key=_ROW)
        if ends_line and not self.trailing:
            self.trailing = self.extract(last)
