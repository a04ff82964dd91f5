"""What each rule reads and calls, the errors in that, and the order of rules that follows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct, field

from regate.rego.analysis.namespace import Namespace
from regate.rego.analysis.terms import is_root
from regate.rego.analysis.tree import Kind, Path, RuleNode, RuleTree, constant_prefix
from regate.rego.builtins import Builtin
from regate.rego.errors import (
    COMPILE_ERROR,
    RECURSION_ERROR,
    TYPE_ERROR,
    RegoError,
    uncalled_function,
)
from regate.rego.location import Location
from regate.rego.syntax.nodes import (
    ROOTS,
    Call,
    Constant,
    Expr,
    FunctionName,
    Ref,
    Term,
    Unify,
    Var,
    With,
)
from regate.rego.syntax.tree import Node, children
from regate.rego.values import to_key

_IRREPLACEABLE = ("eq", "print", "rego.metadata.chain", "rego.metadata.rule", "walk")


class Usage(Struct):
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
        node = pending.pop()
        if type(node) is Constant:
            pass
        elif type(node) is Var:
            if node.name == "input":
                usage.reads_input = True
            elif node.name == "data":
                _note_ref(usage, namespace.tree.root, ())
        elif type(node) is Expr:
            pending.append(node.form)
            for modifier in node.withs:
                _note_with(usage, modifier)
                errors += _check_with(modifier, namespace)
                pending.append(modifier.value)
        elif type(node) is Unify:
            pending += (node.left, node.right)
        elif type(node) is Call:
            _note_function(usage, node.name, node.location)
            pending += node.args
        elif type(node) is Ref and type(node.head) is Var and node.head.name == "data":
            found = _note_ref(usage, namespace.tree.root, node.path)
            if found and found.kind is Kind.FUNCTION:
                errors.append(uncalled_function(found.name, node.location))
            pending += node.path
        else:
            pending += children(node)
    return usage


def _note_ref(usage: Usage, node: RuleNode, path: Sequence[Term]) -> RuleNode | None:
    """Returns the node that the ref's constant keys lead to, if there is one."""
    usage.mentions.add(keys := _constant_keys(path))
    for key in keys:
        if node.written:
            usage.rules.add(node.path)
        if key not in node.children:
            return None
        node = node.children[key]
    if node.children:
        usage.rules.update(each.path for each in _reachable(node, path[len(keys) :]))
    elif node.written:
        usage.rules.add(node.path)
    return node


def _note_with(usage: Usage, modifier: With) -> None:
    usage.has_with = True
    usage.mentions.update(_replaced_path(modifier.target))
    if type(modifier.target) is FunctionName:
        usage.mocked.add(".".join(modifier.target.value))
    if type(modifier.value) is FunctionName:
        _note_function(usage, modifier.value.value, modifier.location)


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
