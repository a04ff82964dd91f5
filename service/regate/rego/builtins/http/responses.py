"""A response as the object that a policy sees."""

import re

from regate.rego.builtins.http.options import Call
from regate.rego.errors import EVAL_LIMIT_ERROR, RegoError
from regate.rego.runtime.host import HttpResponse
from regate.rego.values import Object, Value, bytes_string
from regate.rego.values.json_codec import DecodeError, LimitError, decode_json
from regate.rego.values.yaml_codec import decode_yaml

_JSON_TYPE = re.compile(r"\s*application/([^\s/;]*\+)?json\s*(;|$)", re.IGNORECASE)
_YAML_TYPE = re.compile("application/(x-)?yaml")


def response_object(call: Call, response: HttpResponse) -> Object:
    return {
        "status": f"{response.status_code} {response.reason}".rstrip(),
        "status_code": response.status_code,
        "headers": response.headers,
        "body": _decoded_body(call, response),
        "raw_body": bytes_string(response.body),
    }


def _decoded_body(call: Call, response: HttpResponse) -> Value:
    """Null if the body is of another type, or is malformed."""
    content_type = response.header("content-type")
    try:
        if call.force_json or _JSON_TYPE.match(content_type):
            return decode_json(response.body)
        if call.force_yaml or _YAML_TYPE.search(content_type):
            return decode_yaml(response.body)
    except LimitError as error:  # OPA would read it, so null would be a wrong answer
        raise RegoError(EVAL_LIMIT_ERROR, f"http.send: the response: {error}") from None
    except DecodeError:
        pass
    return None
