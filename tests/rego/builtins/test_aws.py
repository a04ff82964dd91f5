from tests.support.judged_calls import assert_same_as_opa

CONFIG = {"aws_access_key": "id", "aws_secret_access_key": "é", "aws_region": "r"}
URLS = [
    *(
        "https://a.test",
        "https://u:p@A.test:8443/a b/é/%2f/../x?b=2&a=%20#f",
        "https://a.test/%2f*",
    ),
    *("http://[::1]:80/(a)?", "a.test/path", "//a.test/x", "urn:a:b", "", "http://a.test/%zz"),
    *("http://a b/", "http://a.test:x/", ":x", "http://a.test/\n", "http://[x]/", "1:2/3"),
]
REQUESTS = [
    *({"url": url} for url in URLS),
    {"body": {"b": "<", "a": frozenset({1})}},
    {"body": 1, "raw_body": '"raw"'},
    {"raw_body": 1},
    {"headers": {"X-B": " b ", "x-a": 1, "User-Agent": "u", "Authorization": "old", "Host": "h"}},
    {"headers": []},
    {"method": 1},
    {"unknown": 1},
]
CONFIGS = [
    {"aws_service": "s3", "aws_session_token": "token"},
    {"aws_service": "glacier", "disable_payload_signing": True},
    {"aws_service": "execute-api"},
    {"aws_service": "s3", "disable_payload_signing": "true"},
    {"aws_service": None},
    {},
]


def test_signatures_match_opas():
    base = {"method": "put", "url": "https://a.test/x"}
    calls = [
        (base | request, CONFIG | config, 10**18) for request in REQUESTS for config in CONFIGS
    ]
    calls += [(base, CONFIG | CONFIGS[0], time) for time in (-1, 1.5, 2**63)]
    assert_same_as_opa([("providers.aws.sign_req", *operands) for operands in calls])
