"""The configuration file."""

import json
import pickle

import pytest
from click.testing import CliRunner

from regate.cli.serve import SETTINGS, serve
from regate.net.services import Service
from regate.server.settings.groups import Settings
from tests.support.settings import settings_of

OPA_CONFIG = """
services:
  - name: acme
    url: https://example.com/api/
    headers: {x-tenant: a}
    response_header_timeout_seconds: 5
    tls: {ca_cert: ca.pem, system_ca_required: true}
    credentials:
      bearer: {token: ${TOKEN}}
  - name: registry
    url: http://registry.example:5000
    type: oci
keys:
  ci: {algorithm: HS256, key: "${TOKEN}", scope: prod}
bundles:
  authz:
    service: acme
    polling: {min_delay_seconds: 10, max_delay_seconds: 20, long_polling_timeout_seconds: 30}
    signing: {keyid: ci, exclude_files: ["*.md"]}
  images:
    service: registry
    resource: registry.example:5000/team/policy:1.0
    persist: false
  local: {resource: "file:///policy/a%20b", signing: false}
decision_logs:
  service: acme
  console: true
  mask_decision: /logs/mask
  reporting: {min_delay_seconds: 300, max_delay_seconds: 600, upload_size_limit_bytes: 1000}
labels: {app: shop}  # ${NOT_SET} in a comment does no harm
persistence_directory: /var/cache/policy
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOKEN", 'a"b: #c')
    monkeypatch.setenv("EMPTY", "")


def values_of(text, *flags):
    with open("regate.yaml", "w", encoding="utf-8", newline="") as file:
        file.write(text)
    return vars(settings_of(*flags, "--config", "regate.yaml"))


def test_every_setting_has_a_key():
    given = {
        name: not setting.default if isinstance(setting.default, bool) else setting.default
        for name, setting in SETTINGS.items()
        if setting.default is not None
    }
    values = values_of(json.dumps(given | {"allow_host": ["a", "b"], "bundles": ["x", "y"]}))
    assert (values["allow_host"], values["bundles"]) == (("a", "b"), ("x", "y"))
    for name, text in given.items():
        assert values[name] == (text if isinstance(text, bool) else SETTINGS[name].parse(text))


def test_flags_beat_variables_which_beat_the_file(monkeypatch):
    monkeypatch.setenv("REGATE_MAX_BATCH", "2")
    monkeypatch.setenv("REGATE_MAX_DEPTH", "2")
    text = "{max_items: 1, max_batch: 1, max_depth: 1, frozen: true, bundles: a}"
    values = values_of(text, "--max-depth=3", "--no-frozen", "b")
    names = ("max_items", "max_batch", "max_depth", "frozen", "bundles")
    assert [values[name] for name in names] == [1, 2, 3, False, ("b",)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffmax_batch: 7\r\n",
        "---\n---\n# é\nmax_batch: '7'\n---\n",
        '{\n\t"max_batch": ${SEVEN}\n}',
        "<<: {max_batch: 7}",
    ],
)
def test_spellings(monkeypatch, text):
    monkeypatch.setenv("SEVEN", "7")
    assert values_of(text)["max_batch"] == 7


def test_opas_sections():
    values = values_of(OPA_CONFIG)
    settings = pickle.loads(pickle.dumps(Settings(**values)))
    authz, images, local = settings.config.bundles
    acme = Service(
        headers={"x-tenant": "a"},
        token='a"b: #c',
        ca_cert="ca.pem",
        system_ca=True,
        plain_http=False,
        answer_seconds=5,
    )
    assert (authz.location, authz.service) == ("https://example.com/api/bundles/authz", acme)
    assert (authz.delays, authz.long_poll, authz.signing.exclude) == ((10, 20), 30, ("*.md",))
    assert images.location == "oci://registry.example:5000/team/policy:1.0"
    assert (images.service.plain_http, images.persist) == (True, False)
    assert (local.location, local.signing.is_exempt) == ("/policy/a b", True)
    assert (settings.config.keys["ci"].text, settings.service_for("decision_log_url")) == (
        b'a"b: #c',
        acme,
    )
    want = {
        "decision_log": "-",
        "decision_log_url": "https://example.com/api/logs",
        "decision_log_mask": "/logs/mask",
        "decision_log_max_delay": 600,
        "decision_log_upload_size": 1000,
        "decision_log_label": (("app", "shop"),),
        "bundle_cache_dir": "/var/cache/policy",
    }
    assert {name: values[name] for name in want} == want


def test_the_files_credentials_go_to_no_other_collector():
    values = values_of(OPA_CONFIG, "--decision-log-url=https://other.example/logs")
    assert Settings(**values).service_for("decision_log_url") is None


SERVICE = "services: {s: {url: 'https://example.com'}}\n"


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("\nmax-bach: 1", ":2: max-bach: unknown key; did you mean max_batch?"),
        ("max_batch: none", ":1: max_batch: 'none' is not a whole number"),
        ("max_batch: [1]", "expected one value, not a list"),
        ("allow_host: []", "allow_host: an empty list is ambiguous"),
        ("frozen: maybe", "neither true nor false"),
        ("frozen: true\nfrozen: false", ":2: frozen: is already set on line 1"),
        ("token_file:", "token_file: has no value"),
        ("verification_key: ${EMPTY}", "verification_key: has no value"),
        ("verification_key: ${NOT_SET}", "the variable NOT_SET is not set"),
        ("frozen: true\n---\nfrozen: false", ":3: expected one YAML document"),
        ("# nothing\n", "the file is empty"),
        ("a: [", "invalid YAML"),
        ("[" * 5000, "nested more than"),
        ("- a", "expected a mapping"),
        ("storage: {disk: {directory: d}}", "storage.disk: Regate keeps data in memory"),
        ("plugins: {kafka: {}}", "plugins.kafka: Regate has no such plugin"),
        ("plugins: {envoy_ext_authz_grpc: {dryrun: true}}", "did you mean dry-run?"),
        ("server: {decoding: {max_lenth: 1}}", "did you mean max_length?"),
        (SERVICE + "discovery: {service: s}", "discovery: `resource` is missing"),
        ("services:\n s:\n  credentials:\n   plugin: p", ":4: services.s.credentials.plugin: Reg"),
        ("services: {s: {url: example.com}}", "services.s.url: expected an http"),
        ("services: [{url: 'http://a'}]", "services[0]: `name` is missing"),
        ("keys: {k: {key: text}}", "keys.k.key: RS256 needs a PEM key"),
        ("bundles: {b: {}}", "bundles.b: `service` must name one"),
        (SERVICE + "bundles: {b: {service: t}}", "`services` has no 't'"),
        (SERVICE + "bundles: {b: {signin: {}}}", "did you mean signing?"),
        (SERVICE + "bundles: {b: {signing: {keyid: k}}}", "`keys` has no 'k'"),
        (SERVICE + "bundles: {b: {signing: {scope: a}}}", "no `keys` to verify with"),
        (SERVICE + "bundles: {b: {trigger: manual}}", "only `periodic`"),
        (SERVICE + "bundles: {b: {polling: {min_delay_seconds: 1}}}", "expected both"),
        ("decision_logs: {plugin: kafka}", "decision_logs.plugin: Regate does not support"),
        ("decision_logs: {console: true}\ndecision_log: a", "also set by one of OPA's keys"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_is_named(tmp_path, text, want):
    (tmp_path / "regate.yaml").write_text(text)
    result = CliRunner().invoke(serve, ["--config", "regate.yaml"], catch_exceptions=False)
    assert (result.exit_code, result.output[:19]) == (1, "Error: regate.yaml:")
    assert want in result.output


def test_something_must_name_a_bundle():
    result = CliRunner().invoke(serve, [])
    assert (result.exit_code, "Give a BUNDLE" in result.output) == (2, True)
