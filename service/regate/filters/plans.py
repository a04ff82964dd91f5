"""What to evaluate for a filter, by the caller's choices or the rule's `compile` annotations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from regate.filters.errors import INVALID_MASK_RULE, INVALID_UNKNOWN
from regate.filters.filter import Filter
from regate.filters.reads import Reads, input_reads, is_around, is_given, is_within, overlooked
from regate.filters.translation import translate
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import RuleNode, RuleTree, ref_text
from regate.rego.errors import TYPE_ERROR, RegoError, suggestion
from regate.rego.location import Location
from regate.rego.partial import residual
from regate.rego.partial.residual import FALSE, TRUE, Formula, Residual
from regate.rego.paths import as_reference, path_keys
from regate.rego.runtime.context import Options
from regate.rego.syntax import parse_query
from regate.rego.syntax.nodes import Annotation, Constant, Ref, Var
from regate.rego.values import UNDEFINED, Value, to_key

Evaluate: TypeAlias = Callable[[str, Sequence[str]], Residual]  # a query, with these unknowns

_KEYS = ("unknowns", "mask_rule")
_LONGEST_REF = 1024


@dataclass(frozen=True, slots=True)
class Plan:
    query: str
    unknowns: tuple[str, ...]
    tables: tuple[str, ...]
    mask_rule: str  # a reference, or empty
    overlooked: Reads  # by the unknowns, though the rule reads them and they look like a row's
    is_mask_rule_chosen: bool  # by the caller, who could otherwise read any rule as the masks
    mask_may_read_row: Location | None  # where the mask rule takes more than it may need

    def condition(self, evaluate: Evaluate, input: Value) -> Formula:
        try:
            found = evaluate(self.query, self.unknowns).condition
        except RegoError as error:
            if error.code != TYPE_ERROR:  # which can only be in the query, that is not the caller's
                raise
            hint = f"a filter needs a rule that is true or false ({error.hint or error.message})"
            raise RegoError(TYPE_ERROR, f"{self.query} can never hold", hint=hint) from None
        missing = [read for read in self.overlooked if not is_given(read, input)]
        if missing and found is not FALSE:
            unknowns = (*self.unknowns, *map(ref_text, missing))
            if evaluate(self.query, unknowns).condition is not TRUE:
                message = f"`{ref_text(missing[0])}` is neither given nor among the unknowns"
                hint = f"the unknowns are {', '.join(self.unknowns)}: check them, or give it"
                raise RegoError(INVALID_UNKNOWN, message, self.overlooked[missing[0]], hint)
        return found

    def check_masks(self, evaluate: Evaluate) -> None:
        if location := self.mask_may_read_row:
            found = evaluate(f"masks = {self.mask_rule}", self.unknowns)
            if found.conflicts or not all(map(_is_constant, found.solutions)):
                raise _masks_by_row(self.mask_rule, "an unknown", location)

    def filter(self, condition: Formula, masks: Value, options: Options) -> Filter:
        if masks is not UNDEFINED and type(masks) is not dict:
            raise RegoError(TYPE_ERROR, f"the mask rule {self.mask_rule} must give an object")
        if self.is_mask_rule_chosen and masks is not UNDEFINED and not _holds_only_masks(masks):
            hint = "a mask is written like `masks.docs.salary.replace.value := 0`"
            raise RegoError(INVALID_MASK_RULE, f"{self.mask_rule} gives more than masks", hint=hint)
        return Filter(
            translate(condition, self.tables, options),
            tables=self.tables,
            unknowns=self.unknowns,
            mask_rule=self.mask_rule,
            masks=None if masks is UNDEFINED else masks or None,
        )


def plan_filter(analysis: Analysis, path: str, unknowns: Sequence[str], mask_rule: str) -> Plan:
    tree, keys = analysis.tree, path_keys(path)
    node = tree.root.find(map(to_key, keys))
    package = _package_of(tree, keys) if node and node.written else keys[:-1]
    blocks = list(_compile_blocks(tree, node, package)) if node and node.written else []
    if unknowns:
        refs = [_unknown(text, None) for text in unknowns]
    else:
        refs = [ref for block in blocks for ref in _annotated_unknowns(block)]
    if node and not refs:  # every column would be undefined, and under `not` that allows all rows
        hint = "pass `unknowns`, or list them under `compile` in the rule's METADATA"
        raise RegoError(INVALID_UNKNOWN, f"nothing is unknown for {node.name}", hint=hint)
    if is_chosen := bool(mask_rule):
        mask_rule = _mask_rule(tree, mask_rule, package, None)
    elif block := next((each for each in blocks if "mask_rule" in each.compile), None):
        mask_rule = _mask_rule(tree, block.compile["mask_rule"], package, block.location)
    masks_read = input_reads(analysis, path_keys(mask_rule)) if mask_rule else {}
    for read, location in masks_read.items():
        if is_within(read, refs):
            raise _masks_by_row(mask_rule, f"the unknown `{ref_text(read[:2])}`", location)
    inside = [ref for ref in refs if ref[0] == "input"]
    tables = () if ("input",) in inside else tuple(dict.fromkeys(ref[1] for ref in inside))
    return Plan(
        f"{as_reference(keys)} == true",
        tuple(dict.fromkeys(map(ref_text, refs))),
        tables,
        mask_rule,
        overlooked(input_reads(analysis, keys), refs, tables),
        is_chosen,
        next((location for read, location in masks_read.items() if is_around(read, refs)), None),
    )


def _masks_by_row(rule: str, what: str, location: Location) -> RegoError:
    hint = "one set of masks serves all rows: decide it by the rest of the input"
    return RegoError(INVALID_MASK_RULE, f"the mask rule {rule} reads {what}", location, hint)


def _holds_only_masks(value: Value) -> bool:
    if type(value) is not dict:
        return False
    return all(
        (name == "replace" and type(item) is dict and item.keys() <= {"value"})
        or _holds_only_masks(item)
        for name, item in value.items()
    )


def _is_constant(solution: residual.Generator) -> bool:
    return type(solution) is residual.Yield and type(solution.value) is residual.Constant


def _package_of(tree: RuleTree, keys: tuple[Value, ...]) -> tuple[Value, ...]:
    lengths = reversed(range(len(keys)))
    return next(keys[:n] for n in lengths if keys[n] in tree.exports.get(keys[:n], ()))


def _compile_blocks(
    tree: RuleTree, node: RuleNode, package: tuple[Value, ...]
) -> Iterator[Annotation]:
    """From the nearest to the farthest."""
    own = [block for rule in node.written for block in rule.annotations]
    scopes = [("rule", own), ("document", own), ("package", tree.annotations.get(package, []))]
    for length in range(len(package), 0, -1):
        scopes.append(("subpackages", tree.annotations.get(package[:length], [])))
    for scope, blocks in scopes:
        for block in (each for each in blocks if each.compile and each.fields["scope"] == scope):
            if stray := [key for key in block.compile if key not in _KEYS]:
                message = f"a `compile` annotation has no field `{stray[0]}`"
                hint = suggestion(stray[0], _KEYS) or "it has `unknowns` and `mask_rule`"
                raise RegoError(TYPE_ERROR, message, block.location, hint)
            yield block


def _annotated_unknowns(block: Annotation) -> list[tuple[str, ...]]:
    if type(texts := block.compile.get("unknowns", [])) is not list:
        hint = "write it like `unknowns: [input.docs]`"
        raise RegoError(INVALID_UNKNOWN, "`unknowns` must be a list", block.location, hint)
    return [_unknown(text, block.location) for text in texts]


def _unknown(text: Value, location: Location | None) -> tuple[str, ...]:
    if (ref := _ref(text))[:1] not in (("input",), ("data",)):
        message = f"unknowns must be prefixed with `input` or `data`: {str(text)[:_LONGEST_REF]}"
        raise RegoError(INVALID_UNKNOWN, message, location, "write it like `input.docs`")
    return ref


def _mask_rule(
    tree: RuleTree, text: Value, package: tuple[Value, ...], location: Location | None
) -> str:
    """A name that is misspelled would hide nothing, so it must lead to a rule."""
    ref = _ref(text)
    keys = ref[1:] if ref[:1] == ("data",) else (*package, *ref)
    above = (tree.root.find(keys[:length]) for length in range(len(keys)))
    if not ref or not (tree.root.find(keys) or any(node and node.written for node in above)):
        message = f"there is no mask rule {str(text)[:_LONGEST_REF]}"
        hint = suggestion(str(text), tree.exports.get(package, ()))
        raise RegoError(INVALID_MASK_RULE, message, location, hint)
    return ref_text(("data", *keys))


def _ref(text: Value) -> tuple[str, ...]:
    """The names in a text such as `input.docs`. Empty if it is anything else."""
    if type(text) is not str or len(text) > _LONGEST_REF:
        return ()
    try:
        (expr,) = parse_query(text)
    except (RegoError, ValueError):
        return ()
    head, steps = (expr.form.head, expr.form.path) if type(expr.form) is Ref else (expr.form, ())
    names = [step.value for step in steps if type(step) is Constant and type(step.value) is str]
    is_plain = len(names) == len(steps) and not (expr.negated or expr.withs)
    return (head.name, *names) if type(head) is Var and is_plain else ()
