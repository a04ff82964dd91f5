"""A logged gateway request, as this gateway would put it to the policy today."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache

from regate.bundles.manifest import paths_overlap
from regate.fronts.gateway.ambiguities import AMBIGUITIES
from regate.fronts.gateway.errors import RefusedError
from regate.fronts.gateway.inputs import Check, InputMaker
from regate.rego.runtime.access import lookup_path
from regate.rego.values import Value
from regate.rego.values.json_codec import MAX_DEPTH
from regate.replay.errors import RefusedRequestError, UnreliableError
from regate.replay.masked_values import Keys
from regate.telemetry.log.records import Record

_HTTP = ("attributes", "request", "http")
_OF_THE_URL = ("parsed_path", "parsed_query")
_OF_THE_BODY = ("parsed_body", "truncated_body")


class LoggedChecks:
    """With no `tolerated` kinds of URL, a request that a Regate server let by is let by again."""

    def __init__(self, *, path: str, tolerated: Collection[str]) -> None:
        self._path = path.strip("/")
        self._inputs = InputMaker(parse_bodies=True, tolerated=tolerated, max_depth=MAX_DEPTH)
        self._own_inputs = (
            self._inputs if tolerated else replace(self._inputs, tolerated=AMBIGUITIES)
        )

    def input_of(self, record: Record, path: str, masked: Sequence[Keys]) -> Value:
        """Raises `RefusedRequestError` or `UnreliableError`."""
        input = record.fields["input"]
        http = lookup_path(input, _HTTP)
        if type(http) is not dict or not ("parsed_path" in input or path == self._path):
            return input
        hides_url, hides_body, hidden_fields = _hidden_by(tuple(masked))
        try:
            check = Check.of(input["attributes"])
            kept: tuple[str, ...] = ("version",)
            if hides_url:
                if not record.is_from_regate:
                    raise UnreliableError("the URL is masked, and the gateway may refuse it")
                check.target, kept = "", (*kept, *_OF_THE_URL)
            if hides_body or not check.body:
                check.body, kept = b"", (*kept, "parsed_body")
            made = (self._own_inputs if record.is_from_regate else self._inputs).input_of(check)
        except RefusedError as error:
            raise RefusedRequestError(str(error)) from None
        except (AttributeError, TypeError, ValueError):
            raise UnreliableError("the logged attributes are not those of a gateway") from None
        if "parsed_body" in kept and input.get("truncated_body"):
            kept += ("truncated_body",)
        if "parsed_path" in input and not input.keys() & _OF_THE_BODY:  # parsing was turned off
            kept += _OF_THE_BODY
        if () in masked:  # the whole input is
            return input
        for field in (*kept, *hidden_fields):
            made.pop(field, None)
        return input | made


@lru_cache(256)  # most records of a log have the same masks
def _hidden_by(masked: tuple[Keys, ...]) -> tuple[bool, bool, frozenset[str]]:
    """Whether the URL is, whether the body is, and the input's fields with a mask in them."""

    def hides(field: str) -> bool:
        return any(paths_overlap(keys, (*_HTTP, field)) for keys in masked)

    fields = frozenset(keys[0] for keys in masked if keys)
    return hides("path"), hides("body") or hides("rawBody"), fields
