"""Decides a second time, with probes, and says why."""

from collections.abc import Sequence
from dataclasses import replace

from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import Kind
from regate.rego.errors import EVAL_CONFLICT_ERROR, RegoError
from regate.rego.explain.conditions import value_of, variables_at
from regate.rego.explain.documents import RefFollower, data_place
from regate.rego.explain.explanation import Explanation, chains
from regate.rego.explain.findings import describe_missing_key
from regate.rego.explain.narrator import Narrator, default_of
from regate.rego.explain.stand_ins import StandIns
from regate.rego.explain.wording import brief, clip, counted, subscript
from regate.rego.runtime.context import Context, Options, Store
from regate.rego.tracing.probes import ProbedProgram, observed_context
from regate.rego.tracing.records import Frame, Recorder
from regate.rego.tracing.traces import TracePlanner
from regate.rego.values import UNDEFINED, Value, to_key, to_plain


class Explainer:
    """Holds the second compilation. It is safe to share between threads."""

    def __init__(self, analysis: Analysis, planner: type[TracePlanner] = TracePlanner) -> None:
        self._root = analysis.tree.root
        self._program = ProbedProgram(analysis, planner)

    def explain(
        self,
        keys: Sequence[Value],
        input: Value,
        store: Store,
        options: Options,
        *also: object,
        stand_ins: StandIns | None = None,
    ) -> Explanation:
        """`also` are the other observers that the planner reports to."""
        recorder = Recorder()

        def on_builtin_error(error: RegoError) -> None:
            recorder.builtin_failed(error)
            if options.on_builtin_error:
                options.on_builtin_error(error)

        traced = replace(options, on_builtin_error=on_builtin_error)
        decide = self._program.decision(keys)
        context = observed_context(input, store, traced, recorder, *also)
        try:
            value = decide(context)
        except RegoError as error:
            if error.code == EVAL_CONFLICT_ERROR and recorder.held and not error.hint:
                error.hint = _conflicting_values(recorder.held, error)
            raise
        return self._explanation(keys, value, context, recorder, stand_ins)

    @staticmethod
    def without_reasons(keys: Sequence[Value], result: Value, why: str) -> Explanation:
        return Explanation(result, _summary(keys, result), remarks=[f"Not explained: {why}"])

    def _explanation(
        self,
        keys: Sequence[Value],
        value: Value,
        context: Context,
        recorder: Recorder,
        stand_ins: StandIns | None,
    ) -> Explanation:
        reading, narrator = RefFollower(context), Narrator(self._root, stand_ins)
        missing_key = reading.follow(data_place(context, self._root), keys)
        reasons = [reason for frame in reading.frames for reason in narrator.frame(frame)]
        node, summary = self._root.find(map(to_key, keys)), _summary(keys, value)
        remarks = [describe_missing_key(missing_key, written=True).text] if missing_key else []
        if remarks and remarks[0].startswith(summary):
            summary = remarks.pop()
        elif node and node.kind is Kind.FUNCTION:
            summary += ": it is a function, so explain a rule that calls it"
        elif node and any(frame.node is node and default_of(frame) for frame in reading.frames):
            summary += ", its default"
        elif not (node or missing_key or reading.frames):
            summary += ", from base data"
        told = [note.text for chain in chains(reasons) for note in chain[-1].notes]
        for error in () if narrator.met_stand_ins else recorder.errors.values():
            message = clip(error.message, 200)
            if error.location and not any(text.startswith(message) for text in told):
                place = f"{error.location.file}:{error.location.row}"
                remarks.append(f"A built-in failed: {message} ({place})")
        if not narrator.is_complete:
            remarks.append("This decision has more reasons than an explanation holds.")
        return Explanation(
            value if value is UNDEFINED else to_plain(value), summary, reasons, remarks
        )


def _summary(keys: Sequence[Value], value: Value) -> str:
    path = "data" + "".join(map(subscript, keys))
    if type(value) is frozenset:
        return f"{path} has {counted(len(value), 'member')}" if value else f"{path} is empty"
    return f"{path} is {brief(value)}"


def _conflicting_values(frame: Frame, error: RegoError) -> str | None:
    """The values that a complete rule or a function gave, if it is the one in conflict."""
    places = [branch.location for branch in frame.runs] + [
        r.head_location for r in frame.node.rules
    ]
    if frame.node.kind not in (Kind.COMPLETE, Kind.FUNCTION) or error.location not in places:
        return None
    given = {
        brief(value_of(branch.value, variables_at(solution))): branch.location
        for branch, run in frame.runs.items()
        for solution in run.solutions
    }
    return ", and ".join(f"{at.file}:{at.row} gives {value}" for value, at in given.items())
