"""Ad hoc queries: `/v1/query`."""

from collections.abc import Mapping

from regate.fronts.http.messages import Request, Response, error_response
from regate.fronts.http.router import Route
from regate.fronts.lifecycle import Backend
from regate.fronts.rest.requests import bad_request, parameters, read_fields
from regate.fronts.rest.responses import answer, evaluation_failed, refused_rego
from regate.policy import Policy
from regate.rego.errors import PARSE_ERROR, TYPE_ERROR, RegoError
from regate.rego.runtime.context import Options
from regate.rego.syntax import parse_query
from regate.rego.syntax.nodes import Call, Ref
from regate.rego.syntax.tree import static_path, walk
from regate.rego.values import UNDEFINED, Value, to_plain

# Compiling does not watch the clock, so its input is bounded instead.
_LONGEST_QUERY = 65_536
_HTTP_SEND = ("http", "send")


class Queries:
    def __init__(self, backend: Backend) -> None:
        self._decider = backend.decider
        self._limits = backend.limits

    def routes(self) -> list[Route]:
        return [Route("/v1/query", self._query, methods=("GET", "POST"))]

    async def _query(self, request: Request) -> Response:
        flags = parameters(request)
        text, input = self._question(request, flags)
        if not text.strip():
            return error_response(500, "internal_error", "cannot evaluate empty query")

        def solve(policy: Policy, options: Options) -> list[Value]:
            _refuse_network(text)
            return [to_plain(each.bindings) for each in policy.solve(text, input, options=options)]

        decision = await self._decider.query(text, input, solve)
        if (error := decision.error) is None:
            return answer({"result": decision.result} if decision.result else {}, flags)
        if not error.code.startswith("rego_"):
            return evaluation_failed(error)
        return refused_rego(
            "parsing query" if error.code == PARSE_ERROR else "compiling query", error
        )

    def _question(self, request: Request, flags: Mapping[str, str]) -> tuple[str, Value]:
        if request.method == "POST":
            fields = read_fields(request, self._limits)
            text, input = fields.get("query", ""), fields.get("input")
        elif "q" in flags:
            text, input = flags["q"], None
        else:
            raise bad_request("missing parameter 'q'")
        if type(text) is not str or len(text) > _LONGEST_QUERY:
            raise bad_request(f"the query must be a string of at most {_LONGEST_QUERY} characters")
        return text, UNDEFINED if input is None else input


def _refuse_network(text: str) -> None:
    """As in OPA, a client cannot make the server send requests of the client's choosing."""
    for node in walk(parse_query(text)):
        is_call = isinstance(node, Call) and node.name == _HTTP_SEND
        is_mock = isinstance(node, Ref) and static_path(node) == _HTTP_SEND
        if isinstance(node, Call | Ref) and (is_call or is_mock):
            message = "unsafe built-in function calls in expression: http.send"
            raise RegoError(TYPE_ERROR, message, node.location)
