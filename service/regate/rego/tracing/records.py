"""What a traced decision leaves behind: a frame for each rule or call, and a run for each body.

A run keeps its first solutions and a few of the attempts that came furthest. All else is dropped
as it goes, so the record grows with the policy and not with the loops that it runs.
"""

from collections.abc import Sequence
from typing import NamedTuple

from regate.rego.analysis.tree import RuleNode
from regate.rego.errors import RegoError
from regate.rego.runtime.context import Context
from regate.rego.syntax.nodes import Body, Branch, Term
from regate.rego.values import Value, to_key

KEPT = 5  # solutions of a body, attempts that failed, and values of a term
_KEPT_LOOKUPS = 1000


class Site(NamedTuple):
    """The place before an expression, or after the last. `names` were bound since the previous."""

    body: Body
    position: int
    names: tuple[str, ...]


class Step:
    """One arrival at a site. Through `before`, it holds all that led there."""

    __slots__ = (
        "before",
        "bound",
        "context",
        "earlier",
        "error",
        "frames",
        "runs",
        "seen",
        "seen_before",
        "site",
    )

    def __init__(
        self, site: Site, before: "Step | None", context: Context, bound: Sequence[Value]
    ) -> None:
        self.site = site
        self.before = before
        self.context = context
        self.bound = bound
        # The previous step may yet go on to other values.
        self.seen_before: dict[Term, Value] = before.seen.copy() if before else {}
        self.seen: dict[Term, Value] = {}  # the latest value of each ref, call and comprehension
        self.earlier: tuple[tuple[Term, Value], ...] = ()
        self.frames: tuple[Frame, ...] = ()  # of functions, and of members of partial rules
        self.runs: dict[Body, Run] = {}  # the latest of each body inside the expression
        self.error: RegoError | None = None

    def see(self, term: Term, value: Value) -> None:
        if term in self.seen and len(self.earlier) < KEPT:
            self.earlier += ((term, self.seen[term]),)
        self.seen[term] = value

    def move_to(self, context: Context) -> None:
        self.context = context

    def start_inner(self, body: Body) -> "Run":
        run = self.runs[body] = Run()
        return run

    def progress(self) -> float:
        """How far a function that it called has come, from 0 to 1."""
        runs = [run for frame in self.frames for run in frame.runs.values() if not run.solved]
        return max([run.progress() for run in runs], default=0)


class Run:
    """One evaluation of a body. If it has no solution, all its `attempts` failed."""

    __slots__ = ("attempts", "furthest", "solutions", "solved", "tried")

    def __init__(self) -> None:
        self.furthest = -1
        self.attempts: list[Step] = []
        self.tried = 0  # arrivals at the furthest expression
        self.solutions: list[Step] = []  # the first few, and the latest
        self.solved = 0

    def arrive(self, site: Site, before: Step | None, context: Context, *bound: Value) -> Step:
        step = Step(site, before, context, bound)
        if site.position > self.furthest:
            self.furthest, self.attempts, self.tried = site.position, [step], 1
        elif site.position == self.furthest:
            self.tried += 1
            attempts = self.attempts
            if len(attempts) == KEPT:
                # The latest attempt is over. It stays if it beat the best of those in between.
                latest = attempts.pop()
                if latest.frames and latest.progress() > attempts[-1].progress():
                    attempts[-1] = latest
            attempts.append(step)
        return step

    def solve(self, site: Site, before: Step | None, context: Context, *bound: Value) -> None:
        self.solved += 1
        self.solutions[KEPT - 1 :] = [Step(site, before, context, bound)]

    def progress(self) -> float:
        return self.furthest / len(self.attempts[0].site.body) if self.attempts else 0


class Frame:
    """One evaluation of a rule. `args` are a function's, or the keys asked of a partial rule."""

    __slots__ = ("args", "node", "runs")

    def __init__(self, node: RuleNode, args: tuple[Value, ...]) -> None:
        self.node = node
        self.args = args
        self.runs: dict[Branch, Run] = {}

    def start(self, branch: Branch) -> Run:
        run = self.runs[branch] = Run()
        return run


class Recorder:
    """The observer of a traced decision."""

    def __init__(self) -> None:
        self.caller: Step | None = None  # of the latest function, built-in or partial rule
        self.held: Frame | None = None  # the latest whose body had a solution
        self.errors: dict[str, RegoError] = {}  # the first of each of the first few places
        self._lookups = 0

    def call_from(self, step: Step | None) -> None:
        self.caller = step

    def hold(self, frame: Frame) -> None:
        self.held = frame

    def open_call(self, node: RuleNode, _: Context, *args: Value) -> Frame:
        frame = Frame(node, args)
        if self.caller:
            self.caller.frames = (*self.caller.frames[-1:], frame)
        return frame

    def open_rule(self, node: RuleNode, context: Context, *keys: Value) -> Frame:
        """The frame is kept beside the rule's value, since a second reading runs nothing."""
        frame = self.open_call(node, context, *keys) if keys else Frame(node, ())
        self._lookups += bool(keys)
        if not keys or self._lookups <= _KEPT_LOOKUPS:
            context.memo[_memo_key(node, keys)] = frame
        return frame

    def builtin_failed(self, error: RegoError) -> None:
        if self.caller:
            self.caller.error = error
        if len(self.errors) < KEPT:
            self.errors.setdefault(str(error.location), error)


def frame_of(context: Context, node: RuleNode, keys: Sequence[Value] = ()) -> Frame | None:
    return context.memo.get(_memo_key(node, keys))


def _memo_key(node: RuleNode, keys: Sequence[Value]) -> tuple[object, ...]:
    return (Frame, node.name, *map(to_key, keys))
