"""Time and counts by line of Rego. A line's time leaves out that of the rules that it calls."""

from time import perf_counter_ns

from msgspec import Struct, field

from regate.rego import ir
from regate.rego.location import Location
from regate.rego.syntax.nodes import Expr
from regate.rego.tracing.index_planner import IndexingPlanner
from regate.rego.tracing.lines import Line, line_of


class LineProfile(Struct, eq=False):
    location: Location  # of the first expression that ran there
    nanoseconds: int = 0
    evaluations: int = 0
    solutions: int = 0  # OPA calls these redos, since it goes back into each
    expressions: set[object] = field(default_factory=set)  # that the line was compiled to


class Profiler:
    """Its methods are probes. Each stops the clock while it runs."""

    def __init__(self) -> None:
        self.lines: dict[Line, LineProfile] = {}
        self._running: LineProfile | None = None
        self._since = 0

    def begin(self, line: Line, expr: Expr) -> None:
        self.pause()
        profile = self.lines.get(line) or self.lines.setdefault(line, LineProfile(expr.location))
        profile.evaluations += 1
        profile.expressions.add(expr)
        self._running, self._since = profile, perf_counter_ns()

    def solve(self, line: Line) -> None:
        self.pause()
        (profile := self.lines[line]).solutions += 1
        self._running, self._since = profile, perf_counter_ns()

    def pause(self) -> None:
        if self._running:
            self._running.nanoseconds += perf_counter_ns() - self._since
            self._running = None


class ProfilePlanner(IndexingPlanner):
    """Its observer is a `Profiler`."""

    def expr(self, expr: Expr) -> None:
        profiler, line = self.observer(Profiler), ir.Const(line_of(expr.location))
        self.probe(Profiler.begin, profiler, line, ir.Const(expr))
        super().expr(expr)
        self.probe(Profiler.solve, profiler, line)
