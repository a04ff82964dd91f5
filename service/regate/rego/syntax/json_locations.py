"""OPA's JSON syntax tree, with the place of each node in the source."""

from base64 import b64encode
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from regate.rego.location import Location, Source
from regate.rego.syntax import nodes
from regate.rego.syntax.json_tree import TreeWriter, annotated_json_tree
from regate.rego.syntax.lexer import tokenize
from regate.rego.syntax.tree import annotations_in
from regate.rego.values import Array, Object, Value


def located_json_tree(module: nodes.Module) -> Object:
    writer = _LocatingWriter(module.location.source)
    tree = annotated_json_tree(module, writer)
    keyword = writer.token_at(module.location.start)
    root, *names = _placed(tree["package"], keyword)["path"]
    _placed(root, writer.token_at(keyword.end))
    writer.place_path(names, keyword.end)
    for statement, written in zip(module.imports, tree.get("imports", ()), strict=True):
        keyword = writer.token_at(statement.location.start)
        writer.place_ref(_placed(written, keyword)["path"], keyword.end)
    _place_annotations(tree, annotations_in(module))
    for rule, written in zip(module.rules, tree.get("rules", ()), strict=True):
        _place_annotations(written, rule.annotations)
    for comment, written in zip(module.comments, tree.get("comments", ()), strict=True):
        written["Location"] = _location_json(comment)
    return tree


class _LocatingWriter(TreeWriter):
    """The parser keeps no place for a keyword or an operator, so this reads the tokens again."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source, self._tokens = source, tokenize(source)

    def token_at(self, offset: int) -> Location:
        """The first from there on that is no bracket or dot."""
        return next(self._words(offset))

    def _words(self, offset: int) -> Iterator[Location]:
        tokens = self._tokens
        for index in range(bisect_left(tokens.starts, offset), len(tokens.starts)):
            if tokens.texts[index] not in ("(", ")", "[", "]", "."):
                yield Location(self._source, tokens.starts[index], tokens.ends[index])

    def place_path(self, steps: Array, offset: int) -> list[Location]:
        places = [place for _, place in zip(steps, self._words(offset), strict=False)]
        for step, place in zip(steps, places, strict=True):
            _placed(step, place)
        return places

    def place_ref(self, ref: Object, offset: int) -> None:
        places = self.place_path(ref["value"], offset)
        end = places[-1].end
        if places[-1].text[0] in '"`':  # and its closing bracket
            end = self._tokens.ends[bisect_left(self._tokens.starts, end)]
        _placed(ref, Location(self._source, places[0].start, end))

    def rule(self, rule: nodes.Rule) -> Object:
        whole = written = super().rule(rule)
        for index, branch in enumerate(rule.branches):
            place, head = rule.location, rule.head_location
            has_value = branch.value.location not in (head, branch.location)
            if rule.default:
                place = self.token_at(place.start)
            elif index:
                place, keyword = branch.location, self.token_at(branch.location.start)
                end = branch.value.location.end if has_value else keyword.end
                head = Location(self._source, keyword.start, end)
            _placed(written, place)
            _placed(
                _placed(written["head"], head)["ref"][0], self.token_at(rule.head_location.start)
            )
            if not has_value:
                written["head"].get("value", {}).pop("location", None)
            if not branch.body:
                stands_at = (
                    place if index or rule.default or rule.contains else branch.value.location
                )
                _placed(_placed(written["body"][0], stands_at)["terms"], stands_at)
            written = written.get("else", {})
        return whole

    def expr(self, expr: nodes.Expr, index: int) -> Object:
        written = _placed(super().expr(expr, index), expr.location)
        for modifier, each in zip(expr.withs, written.get("with", ()), strict=True):
            _placed(each, modifier.location)
        if isinstance(expr.form, nodes.SomeDecl | nodes.SomeIn | nodes.Every | nodes.NotBody):
            _placed(written["terms"], self.token_at(expr.location.start))
        return written

    def form(self, form: nodes.Form) -> Value:
        written = super().form(form)
        if isinstance(form, nodes.Call):
            self._place_callee(written[0], form)
        elif isinstance(form, nodes.Unify):
            self._place_operator(written[0], form.left)
        elif isinstance(form, nodes.SomeIn):
            first, last = (form.key or form.value).location, form.domain.location
            call = _placed(written["symbols"][0], Location(self._source, first.start, last.end))
            self._place_operator(call["value"][0], form.value)
        return written

    def term(self, term: nodes.Term) -> Object:
        written = _placed(super().term(term), term.location)
        if isinstance(term, nodes.Call):
            self._place_callee(written["value"][0], term)
        return written

    def var(self, var: nodes.Var) -> Object:
        return _placed(super().var(var), var.location)

    def _place_callee(self, ref: Object, call: nodes.Call) -> None:
        if call.infix:
            self._place_operator(ref, call.args[-2])
        else:
            self.place_ref(ref, call.location.start)

    def _place_operator(self, ref: Object, left: nodes.Term) -> None:
        for part in ref, *ref["value"]:
            _placed(part, self.token_at(left.location.end))


def _place_annotations(parent: Object, blocks: Sequence[nodes.Annotation]) -> None:
    for block, written in zip(blocks, parent.get("annotations", ()), strict=True):
        _placed(written, block.location)


def _placed(node: Object, place: Location) -> Object:
    node["location"] = _location_json(place)
    return node


def _location_json(place: Location) -> Object:
    return {**place.as_json(), "text": b64encode(place.text.encode()).decode()}
