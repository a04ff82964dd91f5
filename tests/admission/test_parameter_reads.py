import pytest

from regate.admission.model.parameter_reads import parameter_warnings
from tests.support.admission import as_yaml, load, template
from tests.support.commands import run_regate
from tests.support.library import library_root, read
from tests.support.requirements import ROOT

STRING = {"type": "string"}
LABELS = {"type": "array", "items": {"type": "object", "properties": {"key": STRING}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "labels": LABELS,
        "strict": {"type": "boolean"},
        "port": {"x-kubernetes-int-or-string": True},
        "note": STRING | {"nullable": True},
        "limits": {"type": "object", "additionalProperties": STRING},
        "free": {"properties": {"a": STRING}, "x-kubernetes-preserve-unknown-fields": True},
    },
}


def reading(condition, schema=SCHEMA):
    helpers = "mocked if input.parameters.other\nunused if input.parameters.other"
    return template(
        f'violation contains {{"msg": "no"}} if {{ {condition} }}\n{helpers}', schema=schema
    )


def warnings_of(document):
    [loaded] = load(document, lazy=True).templates.values()
    return [each.one_line() for each in parameter_warnings(loaded)]


@pytest.mark.parametrize(
    ("condition", "complaint"),
    [
        ("input.parameters.lables[_]", "did you mean `labels`?"),
        ("some label in input.parameters.labels; label.kye", "did you mean `key`?"),
        ("every label in input.parameters.labels { label.kye }", "did you mean `key`?"),
        ('object.get(input.parameters, "strcit", false)', "did you mean `strict`?"),
        ('object.get(input, ["parameters", "strcit"], false)', "did you mean `strict`?"),
        ('p := object.get(input, "parameters", {}); p.strcit', "did you mean `strict`?"),
        ('input.parameters.strict == "true"', "match error"),
        ("mocked", "input.parameters.other"),
    ],
)
def test_a_read_that_the_schema_rules_out_is_a_warning(condition, complaint):
    [warning] = warnings_of(reading(condition))
    assert complaint in warning
    assert "Check's parameters" in warning


@pytest.mark.parametrize(
    "condition",
    [
        "input.review.object.anything",
        'input.parameters == {"strict": true}',
        'input.parameters.port == 1; input.parameters.port == "http"',
        "input.parameters.note == null",
        "input.parameters.limits.cpu; input.parameters.free.b",
        'object.get(input.parameters, "labels", null) == null',
        'object.get(input, "parameters", {"other": 1}).other',
        'mocked with input.parameters as {"other": 1}',
    ],
)
def test_what_may_hold_is_no_warning(condition):
    assert warnings_of(reading(condition)) == []


def test_a_schema_that_takes_any_parameter_gives_no_warning():
    legacy = reading("input.parameters.other") | {"apiVersion": "templates.gatekeeper.sh/v1beta1"}
    for document in (legacy, reading("mocked", None), reading("mocked", {"type": "object"})):
        assert warnings_of(document) == []


def test_check_warns_and_its_cache_follows_the_schema(tmp_path):
    file, rules = tmp_path / "t.yaml", 'violation contains {"msg": ""} if input.parameters.labels'
    file.write_text(as_yaml(template(rules, schema=SCHEMA)))
    assert run_regate("check", str(file)) == (0, "", "")
    file.write_text(file.read_text().replace("labels:", "tables:"))
    outcome = run_regate("check", str(file))
    assert outcome.status == 0
    assert "admission_parameter_warning: undefined ref: input.parameters.labels" in outcome.stderr


def test_the_gatekeeper_library_has_no_warning_until_its_parameters_are_renamed():
    caught = {}
    for path in library_root().rglob("template.yaml"):
        document = read(path)
        assert warnings_of(document) == [], path
        schema = document["spec"]["crd"]["spec"].get("validation", {}).get("openAPIV3Schema", {})
        if properties := schema.get("properties"):
            schema["properties"] = {f"{key}X": value for key, value in properties.items()}
            caught[path.parent.name] = bool(warnings_of(document))
    # That one passes the whole input to a function, and no type follows it there.
    assert [name for name in caught if not caught[name]] == ["host-filesystem"]
    assert len(caught) > 30


def test_the_shipped_packs_have_no_warning():
    outcome = run_regate("check", str(ROOT / "policies"))
    assert outcome.status == 0
    assert "admission_parameter_warning" not in outcome.stderr
