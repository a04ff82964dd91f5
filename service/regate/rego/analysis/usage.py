"""What each rule reads and calls, the errors in that, and the order of rules that follows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from regate.rego.analysis.namespace import Namespace
from regate.rego.analysis.terms import FunctionName, is_root
from regate.rego.analysis.tree import Kind, Path, RuleNode, RuleTree, constant_prefix
from regate.rego.builtins import Builtin
from regate.rego.errors import COMPILE_ERROR, RECURSION_ERROR, TYPE_ERROR, RegoError
from regate.rego.location import Location
from regate.rego.syntax.nodes import ROOTS, Call, Constant, Expr, Ref, Term, Var, With
from regate.rego.syntax.tree import Node, children
from regate.rego.values import to_key

_IRREPLACEABLE = ("eq", "print", "rego.metadata.chain", "rego.metadata.rule", "walk")


@dataclass
class Usage:
    rules: set[Path] = field(default_factory=set)  # all that it might reach directly
    mentions: set[Path] = field(default_factory=set)  # how its refs into `data` begin
    builtins: dict[str, Location] = field(default_factory=dict)
    mocked: set[str] = field(default_factory=set)  # the functions that `with` replaces
    reads_input: bool = False
    has_with: bool = False

    def is_static(self, builtins: Mapping[str, Builtin]) -> bool:
        """Whether, the rules that it reaches aside, its value follows from `data` alone."""
        varies = any(builtins[name].nondeterministic for name in self.builtins)
        return not (self.reads_input or self.has_with or varies)


def usage_of(roots: Iterable[Node], namespace: Namespace, errors: list[RegoError]) -> Usage:
    usage = Usage()
    pending = list(roots)
    while pending:
        match node := pending.pop():
            case Constant():
                pass
            case Var(name="input"):
                usage.reads_input = True
            case Var(name="data"):
                _note_ref(usage, namespace.tree.root, ())
            case Ref(head=Var(name="data")):
                errors += _check_ref(node, namespace.tree.root)
                _note_ref(usage, namespace.tree.root, node.path)
                pending += node.path
            case Call():
                _note_function(usage, node.name, node.location)
                pending += node.args
            case Expr():
                pending.append(node.form)
                for modifier in node.withs:
                    usage.has_with = True
                    usage.mentions.update(_replaced_path(modifier.target))
                    errors += _check_with(modifier, namespace)
                    if isinstance(modifier.target, FunctionName):
                        usage.mocked.add(".".join(modifier.target.value))
                    if isinstance(modifier.value, FunctionName):
                        _note_function(usage, modifier.value.value, modifier.location)
                    pending.append(modifier.value)
            case _:
                pending += children(node)
    return usage


def _note_ref(usage: Usage, root: RuleNode, path: Sequence[Term]) -> None:
    usage.rules.update(each.path for each in _reachable(root, path))
    usage.mentions.add(_constant_keys(path))


def _replaced_path(target: Term) -> list[Path]:
    if isinstance(target, FunctionName):
        return [target.value[1:]] if target.value[0] == "data" else []
    if isinstance(target, Ref) and is_root(target, "data"):
        return [_constant_keys(target.path)]
    return []


def _constant_keys(path: Sequence[Term]) -> Path:
    return tuple(map(to_key, constant_prefix(path)))


def _note_function(usage: Usage, name: tuple[str, ...], location: Location) -> None:
    if name[0] == "data":
        usage.rules.add(name[1:])
        usage.mentions.add(name[1:])
    else:
        usage.builtins[".".join(name)] = location


def _reachable(node: RuleNode, path: Sequence[Term]) -> Iterator[RuleNode]:
    if not path:
        yield from node.rule_nodes()
        return
    if node.written:
        yield node
    if not isinstance(step := path[0], Constant):
        for child in node.children.values():
            yield from _reachable(child, path[1:])
    elif (key := to_key(step.value)) in node.children:
        yield from _reachable(node.children[key], path[1:])


def _check_ref(ref: Ref, root: RuleNode) -> Iterator[RegoError]:
    node = root.find(_constant_keys(ref.path))
    if node and node.kind is Kind.FUNCTION:
        message = f"function {node.name} used as reference, not called"
        yield RegoError(TYPE_ERROR, message, ref.location)


def _check_with(modifier: With, namespace: Namespace) -> Iterator[RegoError]:
    target, value, location = modifier.target, modifier.value, modifier.location
    if isinstance(target, FunctionName):
        name = ".".join(target.value)
        if name in _IRREPLACEABLE or name.startswith("internal."):
            message = f'with keyword replacing built-in function: replacement of "{name}" invalid'
            yield RegoError(COMPILE_ERROR, message, location)
        arity = namespace.arity(target.value)
        if isinstance(value, FunctionName) and namespace.arity(value.value) != arity:
            yield RegoError(TYPE_ERROR, f"{name}: arity mismatch", location)
        return
    path = target.path if isinstance(target, Ref) else ()
    keys = _constant_keys(path)
    if not any(is_root(target, root) for root in ROOTS):
        message = "with keyword target must reference existing input, data, or a function"
        yield RegoError(TYPE_ERROR, message, location)
    elif is_root(target, "data"):
        above = (namespace.tree.root.find(keys[:length]) for length in range(len(path)))
        if any(node and node.written for node in above):
            message = "with keyword cannot partially replace virtual document(s)"
            yield RegoError(COMPILE_ERROR, message, location)


def dependency_order(tree: RuleTree, uses: Mapping[Path, Set[Path]]) -> list[RuleNode]:
    """Each rule comes after all that it uses. Rego allows no cycle."""
    nodes = {node.path: node for node in tree.root.rule_nodes()}
    try:
        return [nodes[path] for path in TopologicalSorter(uses).static_order()]
    except CycleError as error:
        cycle = [nodes[path] for path in reversed(error.args[1])]
    chain = " -> ".join(node.name for node in cycle)
    message = f"rule {cycle[0].name} is recursive: {chain}"
    hint = "Rego has no recursion: `walk` and `graph.reachable` follow nested data"
    raise RegoError(RECURSION_ERROR, message, cycle[0].written[0].head_location, hint)
