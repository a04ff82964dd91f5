"""The input that a gateway's policy sees, which is opa-envoy-plugin's."""

from base64 import b64decode
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from regate.fronts.gateway.bodies import parse_body
from regate.fronts.gateway.targets import parse_target
from regate.rego.values import string_bytes

if TYPE_CHECKING:
    from regate.fronts.gateway.protobufs import Descriptors


@dataclass(slots=True)
class Check:
    """One request that a gateway asks about."""

    attributes: dict[str, Any]
    target: str  # the path and the query, as sent
    headers: Mapping[str, str]
    body: bytes

    @classmethod
    def of(cls, attributes: dict[str, Any]) -> "Check":
        """From Envoy's `AttributeContext`, as `input.attributes` has it."""
        http = attributes.get("request", {}).get("http", {})
        body = string_bytes(http["body"]) if "body" in http else b64decode(http.get("rawBody", ""))
        headers = http.get("headers") or _listed_headers(http.get("headerMap", {}))
        return cls(attributes, http.get("path", ""), headers, body)


@dataclass(frozen=True, slots=True, kw_only=True)
class InputMaker:
    parse_bodies: bool
    tolerated: Collection[str]  # kinds of ambiguous URL
    max_depth: int
    descriptors: "Descriptors | None" = None

    def input_of(self, check: Check) -> dict[str, Any]:
        """Raises `RefusedError`."""
        parsed_path, parsed_query = parse_target(check.target, self.tolerated)
        input: dict[str, Any] = {
            "attributes": check.attributes,
            "parsed_path": parsed_path,
            "parsed_query": parsed_query,
            "version": {"encoding": "protojson", "ext_authz": "v3"},
        }
        if principal := check.attributes.get("source", {}).get("principal"):
            input["source_principal"] = principal
        if self.parse_bodies:
            parsed = parse_body(check.body, check.headers, self.max_depth)
            is_grpc = "application/grpc" in check.headers.get("content-type", "")
            if self.descriptors and is_grpc and check.body and parsed[0] is None:
                value, is_cut = self.descriptors.parse(check.body, parsed_path)
                parsed = value, is_cut or parsed[1]
            input["parsed_body"], input["truncated_body"] = parsed
        return input


def _listed_headers(header_map: dict[str, Any]) -> dict[str, str]:
    """With `encode_raw_headers`, Envoy sends a list in place of the map."""
    values: dict[str, list[str]] = {}
    for header in header_map.get("headers", ()):
        text = header.get("value") or b64decode(header.get("rawValue", "")).decode(errors="replace")
        values.setdefault(header.get("key", ""), []).append(text)
    return {name: ",".join(texts) for name, texts in values.items()}
