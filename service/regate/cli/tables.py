"""Tables, drawn as OPA draws them."""

from collections.abc import Iterator, Mapping
from itertools import chain
from unicodedata import combining, east_asian_width


def table(headings: list[str], rows: list[list[str]]) -> Iterator[str]:
    stacks = [[line.strip() for line in heading.split("\n")] for heading in headings]
    head = [
        [stack[level] if level < len(stack) else "" for stack in stacks]
        for level in range(max(map(len, stacks)))
    ]
    return boxed([head, rows], has_heading=True)


def boxed(sections: list[list[list[str]]], *, has_heading: bool) -> Iterator[str]:
    """Each section is a list of rows, and is ruled off from the next."""
    widths = [max(map(_width, column)) for column in zip(*chain(*sections), strict=True)]

    def rule(left: str, middle: str, right: str) -> str:
        return left + middle.join("─" * (width + 2) for width in widths) + right

    def line(cells: list[str], *, centred: bool) -> str:
        padded = []
        for cell, width in zip(cells, widths, strict=True):
            room = width - _width(cell)
            before = room // 2 if centred else 0
            padded.append(" " * before + cell + " " * (room - before))
        return f"│ {' │ '.join(padded)} │"

    for index, rows in enumerate(sections):
        yield rule("├", "┼", "┤") if index else rule("┌", "┬", "┐")
        yield from (line(cells, centred=has_heading and not index) for cells in rows)
    yield rule("└", "┴", "┘")


def figures_table(figures: Mapping[str, str]) -> Iterator[str]:
    """Names and their figures, with no headings."""
    left, right = max(map(len, figures)), max(map(len, figures.values()))
    yield f"┌{'─' * (left + 2)}┬{'─' * (right + 2)}┐"
    yield from (f"│ {name:<{left}} │ {figure:>{right}} │" for name, figure in figures.items())
    yield f"└{'─' * (left + 2)}┴{'─' * (right + 2)}┘"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text if not combining(char))
