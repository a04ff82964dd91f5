"""Warnings about valid Rego that rarely means what its author thinks."""

from collections.abc import Iterable, Iterator

from regate.rego.errors import RegoError
from regate.rego.syntax.nodes import Body, Call, Comprehension, Every, Module, Ref, Rule, Term, Var
from regate.rego.syntax.tree import walk

HIDDEN_LINE_WARNING = "rego_hidden_line_warning"
NEGATED_OPERAND_WARNING = "rego_negated_operand_warning"


def negated_operands(modules: Iterable[Module]) -> Iterator[RegoError]:
    """`not f(input.x)` fails when `input.x` is missing, so a deny rule silently lets it pass."""
    rules = (rule for module in modules for rule in module.rules)
    # Searching the text is far quicker than a walk. A chained body's head lies outside its rule.
    for node in walk(r for r in rules if "not" in r.location.text or "not" in r.head_location.text):
        if type(node) is Rule:
            for branch in node.branches:
                yield from _check(branch.body)
        elif type(node) is Comprehension or type(node) is Every:
            yield from _check(node.body)


def _check(body: Body) -> Iterator[RegoError]:
    if not any(expr.negated and type(expr.form) is Call for expr in body):
        return
    known: list[str] = []  # refs that an earlier expression needs, which are therefore defined
    for expr in body:
        if not expr.negated:
            nodes = walk([expr], comprehensions=False)
            known += [node.location.text for node in nodes if type(node) is Ref]
        elif isinstance(expr.form, Call):
            for ref in _lifted_refs(expr.form):
                text = ref.location.text
                if not any(k == text or k.startswith((f"{text}.", f"{text}[")) for k in known):
                    yield RegoError(
                        NEGATED_OPERAND_WARNING,
                        f"this `not` fails, rather than holds, when {text} is missing",
                        ref.location,
                        "give the operand a default with `object.get`, or `import "
                        "future.keywords.not`",
                    )


def _lifted_refs(call: Call) -> Iterator[Ref]:
    """The refs that are evaluated before the negation. The sides of `==` are inside it."""
    operands: Iterable[Term] = call.args
    if call.name == ("equal",):
        operands = [side for side in call.args if not isinstance(side, Ref)]
    for node in walk(operands, comprehensions=False):
        if isinstance(node, Ref) and isinstance(node.head, Var) and node.head.name != "data":
            yield node


def hidden_lines(modules: Iterable[Module]) -> Iterator[RegoError]:
    """An editor ends a line at a carriage return, but only a line feed ends a comment."""
    for module in (each for each in modules if "\r" in each.location.source.text):
        for comment in module.comments:
            if comment.text.partition("\r")[2].strip():
                message = "this comment goes on past a carriage return, and hides what follows it"
                hint = "save the file with LF or CRLF line ends"
                yield RegoError(HIDDEN_LINE_WARNING, message, comment, hint)
