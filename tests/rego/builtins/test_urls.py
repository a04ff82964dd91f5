"""One parser reads URLs for `uri.*`, `http.send`, certificates and schemas, as OPA reads them."""

import random

from regate.rego.builtins.urls import is_valid, parse
from tests.support.opa import call_text, evaluate_expressions

CORNERS = [
    "mongodb://a:1,b:2",
    "http://a:1,b:2/c",
    "x://a]",
    "http://[1.2.3.4]",
    "http://[:::]",
    "http://[::1%25a%20b]:1",
    "http://[::1%25a%2fb]",
    "http://[::1%25]",
    ":a",
    "*",
]
STARTS = ["http://", "x://", "//", "x:", "/", "", "http://[::1", "x://[::1%25"]
PIECES = [*"aab.::/@[]]?#,1 é*<|", "%25", "%20", "%2f", "%41", "%c3%a9", "%", ":80", "\t"]


def test_urls_parse_as_in_opa():
    rng = random.Random(0)
    uris = CORNERS + [
        rng.choice(STARTS) + "".join(rng.choices(PIECES, k=rng.randint(1, 5))) for _ in range(2000)
    ]
    answers = evaluate_expressions([call_text("uri.parse", [uri]) for uri in uris])
    ours = {uri: parse(uri) if is_valid(uri) else None for uri in uris}
    assert ours == {uri: answer.value for uri, answer in zip(uris, answers, strict=True)}
