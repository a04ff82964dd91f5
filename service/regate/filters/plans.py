"""What to evaluate for a filter, by the caller's choices or the rule's `compile` annotations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from regate.filters.errors import INVALID_MASK_RULE, INVALID_UNKNOWN
from regate.filters.filter import Filter
from regate.filters.translation import translate
from regate.rego.analysis.pipeline import Analysis
from regate.rego.analysis.tree import RuleNode, RuleTree, step_text
from regate.rego.errors import TYPE_ERROR, RegoError, suggestion
from regate.rego.location import Location
from regate.rego.partial.residual import FALSE, Formula
from regate.rego.paths import as_reference, path_keys
from regate.rego.runtime.context import Options
from regate.rego.syntax import parse_query
from regate.rego.syntax.nodes import Annotation, Constant, Ref, Var
from regate.rego.syntax.tree import walk
from regate.rego.values import UNDEFINED, Value, to_key

_KEYS = ("unknowns", "mask_rule")
_LONGEST_REF = 1024


@dataclass(frozen=True, slots=True)
class Plan:
    query: str
    unknowns: tuple[str, ...]
    tables: tuple[str, ...]
    mask_rule: str  # a reference, or empty
    # If the rule reads none of the tables: the names that it does read, and that resemble them.
    near_misses: Mapping[str, Location]

    def reworded(self, error: RegoError) -> RegoError:
        """A type error can only be in the query, which the caller did not write."""
        if error.code != TYPE_ERROR:
            return error
        hint = f"a filter needs a rule that is true or false ({error.hint or error.message})"
        return RegoError(TYPE_ERROR, f"{self.query} can never hold", hint=hint)

    def filter(self, residual: Formula, input: Value, masks: Value, options: Options) -> Filter:
        for name, location in self.near_misses.items() if residual is not FALSE else ():
            if not (isinstance(input, Mapping) and name in input):  # so `not` of it allowed all
                message = f"`input.{name}` is neither given nor among the unknowns"
                hint = f"the unknowns are {', '.join(self.unknowns)}: check their spelling"
                raise RegoError(INVALID_UNKNOWN, message, location, hint)
        if masks is not UNDEFINED and type(masks) is not dict:
            raise RegoError(TYPE_ERROR, f"the mask rule {self.mask_rule} must give an object")
        return Filter(
            translate(residual, self.tables, options),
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
    if mask_rule:
        mask_rule = _mask_rule(tree, mask_rule, package, None)
    elif block := next((each for each in blocks if "mask_rule" in each.compile), None):
        mask_rule = _mask_rule(tree, block.compile["mask_rule"], package, block.location)
    if mask_rule:
        _refuse_masks_by_row(analysis, mask_rule, refs)
    inside = [ref for ref in refs if ref[0] == "input"]
    tables = () if ("input",) in inside else tuple(dict.fromkeys(ref[1] for ref in inside))
    read = _input_reads(analysis, keys)
    is_unread = read.keys().isdisjoint(tables)
    near = [name for table in tables * is_unread for name in get_close_matches(table, read, 1, 0.8)]
    return Plan(
        f"{as_reference(keys)} == true",
        tuple(dict.fromkeys(map(_text, refs))),
        tables,
        mask_rule,
        {name: read[name] for name in near},
    )


def _refuse_masks_by_row(analysis: Analysis, rule: str, refs: Sequence[tuple[str, ...]]) -> None:
    """The row would be undefined, and so nothing would be masked."""
    for name, location in _input_reads(analysis, path_keys(rule)).items():
        if ("input", name) in refs:
            message = f"the mask rule {rule} reads the unknown `input.{name}`"
            hint = "one set of masks serves all rows: decide it by the rest of the input"
            raise RegoError(INVALID_MASK_RULE, message, location, hint)


def _input_reads(analysis: Analysis, keys: tuple[Value, ...]) -> dict[str, Location]:
    """Each NAME of an `input.NAME` in the rules that a document can reach."""
    root = analysis.tree.root
    node = root.find(map(to_key, keys))
    reached = analysis.reach(each.path for each in node.rule_nodes()) if node else ()
    reads: dict[str, Location] = {}
    for term in walk(
        rule for path in sorted(reached, key=str) for rule in root.descend(path).rules
    ):
        match term:
            case Ref(head=Var(name="input"), path=(Constant(value=str(name)), *_)):
                reads.setdefault(name, term.location)
    return reads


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
    return _text(("data", *keys))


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


def _text(ref: tuple[Value, ...]) -> str:
    return f"{ref[0]}{''.join(map(step_text, ref[1:]))}"
