import json
import shutil
from pathlib import Path

import pytest

from regate.fronts.gateway.inputs import Check, InputMaker
from tests.support.caching import stages_run
from tests.support.commands import run_opa, run_regate
from tests.support.requirements import ROOT
from tests.support.trees import write_tree
from tests.support.web import serving


def record(*keys):
    return json.dumps({"properties": {key: {"type": "boolean"} for key in keys}})


ANNOTATED = "package p\n# METADATA\n# schemas:\n# - input: {}\ndeny if input.suspneded\n"
FILES = {
    "user.json": record("suspended", "admin"),
    "schemas/user.json": record("suspended", "admin"),
    "typo.rego": "package p\ndeny if input.suspneded\n",
    "fine.rego": "package p\ndeny if input.suspended\ntest_ok if not deny\n",
    "named.rego": ANNOTATED.format("schema.user"),
    "inline.rego": ANNOTATED.format(record("suspended")),
}


@pytest.fixture(autouse=True)
def files(workspace):
    write_tree(workspace, FILES)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("check -s user.json typo.rego", 1),
        ("check --schema=schemas named.rego", 1),
        ("check inline.rego", 1),
        ("test -s user.json typo.rego", 1),
        ("test inline.rego", 1),
        ("eval -f pretty -s user.json input.suspneded", 2),
        ("eval -f pretty -s schemas -d named.rego data.p", 2),
        ("eval -f pretty --engine regopy -d inline.rego data.p", 2),
    ],
)
def test_a_misspelt_key_is_an_error_with_the_nearest_as_a_hint(line, status):
    for _ in ("cold", "warm"):
        outcome = run_regate(*line.split())
        assert outcome.status == status
        assert "undefined ref: input.suspneded" in outcome.stdout + outcome.stderr
        assert "did you mean `suspended`?" in outcome.stdout + outcome.stderr


def test_a_schema_does_not_judge_the_input():
    line = ["eval", "-f", "raw", "-I", "-s", "user.json", "is_string(input.admin)"]
    for run in (run_regate, run_opa):
        assert run(*line, stdin='{"admin": "yes"}').stdout == "true\n"


def test_check_says_when_named_schemas_are_not_given():
    outcome = run_regate("check", "named.rego")
    assert outcome.status == 0
    assert "named.rego:2:1: rego_schema_warning" in outcome.stderr
    assert run_regate("eval", "-d", "named.rego", "data").stderr == ""


def test_check_says_when_no_annotation_names_a_folders_schemas():
    outcome = run_regate("check", "-s", "schemas", "typo.rego")
    assert outcome.status == 0
    assert "nothing is checked against schemas" in outcome.stderr


def test_a_long_ring_of_definitions_is_followed():
    ring = {
        f"d{n}": {"properties": {"next": {"$ref": f"#/$defs/d{(n + 1) % 2000}"}}}
        for n in range(2000)
    }
    Path("s.json").write_text(json.dumps({"$ref": "#/$defs/d0", "$defs": ring}))
    line = ["eval", "-s", "s.json"]
    assert run_regate(*line, "input == input.next").status == 0
    assert "undefined ref" in run_regate(*line, "input.next.nxt").stdout


def test_the_cache_follows_the_schema():
    line = ["check", "-s", "user.json", "fine.rego"]
    assert run_regate(*line).status == 0
    with stages_run() as ran:
        assert run_regate(*line).status == 0
    assert ran == set()
    Path("user.json").write_text(record("admin"))
    assert run_regate(*line).status == 1
    assert run_regate("check", "fine.rego").status == 0


def test_the_cache_follows_a_file_that_a_schema_refers_to(workspace):
    Path("outer.json").write_text(json.dumps({"$ref": (workspace / "user.json").as_uri()}))
    line = ["check", "-s", "outer.json", "fine.rego"]
    assert run_regate(*line).status == 0
    Path("user.json").write_text(record("admin"))
    assert "undefined ref" in run_regate(*line).stderr


def test_a_url_is_fetched_only_from_a_host_under_allow_net():
    def check(url, allow_net):
        Path("outer.json").write_text(json.dumps({"$ref": url}))
        Path("caps.json").write_text(json.dumps({"features": ["rego_v1"], "allow_net": allow_net}))
        return run_regate("check", "-s", "outer.json", "--capabilities", "caps.json", "typo.rego")

    with serving() as server:
        url = server.url(body=record("suspended"))
        for allow_net in (None, [], ["localhost"]):
            assert "list 127.0.0.1 under `allow_net`" in check(url, allow_net).stderr
        assert "allow_net" in run_regate("check", "-s", "outer.json", "typo.rego").stderr
        assert server.requests == []
        assert "did you mean `suspended`?" in check(url, ["127.0.0.1"]).stderr
        assert "answered 404" in check(server.url(status=404), ["127.0.0.1"]).stderr
        moved = server.url(status=302, headers={"Location": server.url(host="localhost")})
        assert "unallowed host: localhost" in check(moved, ["127.0.0.1"]).stderr


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "s.json"),
        ('{"type": ', "s.json:1"),
        ("[]", "schema is invalid"),
        ('{"$ref": "#"}', "defined as itself"),
        ('{"anyOf": [{"$ref": "#"}]}', "defined as itself"),
        ('{"$ref": "other.json"}', "must be canonical"),
        ('{"$ref": "file:///"}', "not the absolute path of a file"),
        ('{"$ref": "ftp://localhost/s.json"}', "no file, HTTP or HTTPS URL"),
        ('{"allOf": [{"type": "string"}, {}]}', "type mismatch: string and no type"),
    ],
)
def test_a_faulty_schema_is_named(content, complaint):
    Path("s.json").write_text(content)
    outcome = run_regate("check", "-s", "s.json", "fine.rego")
    assert outcome.status == 1
    assert complaint in outcome.stderr


def test_a_schema_may_be_yaml_as_windows_saves_it():
    Path("s.yaml").write_bytes("\ufeff---\r\n# é\r\nproperties:\r\n  suspended: {}\r\n".encode())
    assert run_regate("check", "-s", "s.yaml", "fine.rego") == (0, "", "")
    assert run_regate("check", "-s", "s.yaml", "typo.rego").status == 1


@pytest.mark.parametrize(
    ("condition", "complaint"),
    [
        ('input.attributes.request.http.methd == "GET"', "did you mean `method`?"),
        ("input.attributes.source.address.socket_address", "did you mean `socketAddress`?"),
        ("input.parsed_path[1] == 42", "match error"),
        ('input.parsed_query.page == "1"', "match error"),
        ("time.parse_rfc3339_ns(input.attributes.request.time)", "invalid argument"),
        ('object.get(input, ["attributes", "sorce"], {})', "did you mean `source`?"),
        ("every h in input.attributes.request.http.headerMap.headers { h.kye }", "`key`?"),
        ('input.attributes.request.http.headers["x-any"] == input.parsed_body.any[0]', None),
        ('input.attributes.source.address.socketAddress == {"address": "::1"}', None),
        ("input.attributes.metadataContext.filterMetadata.jwt.claims.sub", None),
        ('object.get(input.attributes, "source", null) == null', None),
    ],
)
def test_the_input_of_a_gateway_is_known(condition, complaint):
    Path("g.rego").write_text(f"package g\nallow if {condition}")
    Path("mask.rego").write_text('package system.log\nmask contains "/a" if input.decision_id')
    outcome = run_regate("check", "--gateway", "g.rego", "mask.rego")
    assert outcome.status == bool(complaint)
    assert (complaint or "") in outcome.stderr


def test_a_gateways_real_input_fits_its_type():
    attributes = {"source": {"principal": "a"}, "request": {"http": {"path": "/a?b=c", "size": 1}}}
    made = InputMaker(parse_bodies=True, tolerated=(), max_depth=9).input_of(Check.of(attributes))
    Path("g.rego").write_text(f"package g\nallow if input == {json.dumps(made)}")
    assert run_regate("check", "--gateway", "g.rego") == (0, "", "")


def test_gateway_leaves_packs_and_the_example_alone():
    shutil.copytree(ROOT / "policies/flux-tenancy", "pack")
    example = str(ROOT / "examples/gateway/policy")
    assert run_regate("check", "--gateway", example, "pack").status == 0


def test_an_annotation_overrides_the_gateways_input():
    Path("other.rego").write_text(ANNOTATED.format("{}"))
    assert run_regate("check", "--gateway", "other.rego") == (0, "", "")


def test_gateway_takes_a_folder_of_schemas_and_no_file():
    assert "`suspended`?" in run_regate("check", "--gateway", "-s", "schemas", "named.rego").stderr
    assert "only one" in run_regate("check", "--gateway", "-s", "user.json", "fine.rego").stderr


def test_an_empty_schema_flag_is_named():
    assert "--schema has no effect" in run_regate("check", "-s", "", "plain").stderr


def test_the_file_of_a_faulty_schema_is_named(workspace):
    (workspace / "s.json").write_text('{"type": "Object"}')
    assert "s.json: unable to compile" in run_regate("check", "-s", "s.json", "plain").stderr
