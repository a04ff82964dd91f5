"""Reading the public corpora, and comparing answers as Rego does."""

import gzip
import json

from regate.rego.values import parse_number
from tests.support.requirements import require_shared


def read_corpus(name):
    path = require_shared(f"corpora/{name}")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line, parse_float=parse_number) for line in lines]


def comparable(value):
    """A stand-in for a JSON value in which `1` equals `1.0`, and `true` does not equal `1`."""
    if isinstance(value, bool):
        return ("boolean", value)
    if isinstance(value, float):
        return float(value)  # the last digits of a fraction are a listed difference from OPA
    if isinstance(value, list):
        return [comparable(item) for item in value]
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    return value
