"""Ad hoc queries: `/v1/query`."""

from regate.decisions.decision import Decision
from regate.decisions.limits import Limits
from regate.decisions.work import Work
from regate.fronts.http.messages import HttpError, Request, Response, bad_request
from regate.fronts.http.router import Answer, Route
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.requests import body_size, given_input, parameters, read_fields
from regate.fronts.rest.responses import answer, evaluation_failed, refused_rego
from regate.fronts.rest.traces import asked_mode, explanation, untraced
from regate.rego.errors import INTERNAL_ERROR, PARSE_ERROR, TYPE_ERROR, RegoError
from regate.rego.runtime.context import Options
from regate.rego.syntax import parse_query
from regate.rego.syntax.nodes import Call, Ref
from regate.rego.syntax.tree import static_path, walk
from regate.rego.tracing.events import Event
from regate.rego.values import UNDEFINED, Value, to_plain

# Compiling does not watch the clock, so its input is bounded instead.
LONGEST_QUERY = 65_536
_HTTP_SEND = ("http", "send")


def query_route(backend: Backend, *, allow_explain: bool = False) -> Route:
    def ask(request: Request) -> Answer:
        return backend.decider.submit(_Query(request, backend.limits, allow_explain))

    return Route("/v1/query", ask, methods=("GET", "POST"))


class _Query(Work[Response]):
    origin: Request
    path = ""
    is_slow = True  # it has to be compiled

    def __init__(self, request: Request, limits: Limits, allow_explain: bool) -> None:
        self.size = body_size(request)
        self.origin, self._limits, self._flags = request, limits, parameters(request)
        self._mode = asked_mode(self._flags) if allow_explain else None

    def read(self) -> Value:
        if self.origin.method == "POST":
            fields = read_fields(self.origin, self._limits)
            text, input = fields.get("query", ""), given_input(fields)
        elif "q" in self._flags:
            text, input = self._flags["q"], UNDEFINED
        else:
            raise bad_request("missing parameter 'q'")
        if not query_text(text).strip():
            raise HttpError(500, INTERNAL_ERROR, "cannot evaluate empty query")
        self.query: str = text
        return input

    def evaluate(self, decision: Decision, options: Options) -> tuple[list[Value], list[Event]]:
        refuse_network(self.query)
        policy, input = decision.snapshot.policy, decision.input
        if self._mode:
            solutions, events = policy.solve_traced(self.query, input, self._mode, options=options)
        else:
            solutions, events = policy.solve(self.query, input, options=options), []
        return [to_plain(each.bindings) for each in solutions], events

    def conclude(self, decision: Decision, outcome: tuple[list[Value], list[Event]]) -> None:
        decision.result, self._events = outcome

    def has_slow_answer(self, decision: Decision) -> bool:
        return self._mode is not None

    def answer(self, decision: Decision) -> Response:
        if (error := decision.error) is None:
            flags = self._flags
            body = explanation(self._events, flags) if self._mode else untraced(flags)
            return answer(body | ({"result": decision.result} if decision.result else {}), flags)
        if not error.code.startswith("rego_"):
            return evaluation_failed(error)
        doing = "parsing query" if error.code == PARSE_ERROR else "compiling query"
        return refused_rego(doing, error)


def query_text(text: Value) -> str:
    if type(text) is not str or len(text) > LONGEST_QUERY:
        raise bad_request(f"the query must be a string of at most {LONGEST_QUERY} characters")
    return text


def refuse_network(text: str) -> None:
    """As in OPA, a client cannot make the server send requests of the client's choosing."""
    for node in walk(parse_query(text)):
        is_call = isinstance(node, Call) and node.name == _HTTP_SEND
        is_mock = isinstance(node, Ref) and static_path(node) == _HTTP_SEND
        if isinstance(node, Call | Ref) and (is_call or is_mock):
            message = "unsafe built-in function calls in expression: http.send"
            raise RegoError(TYPE_ERROR, message, node.location)
