"""The parts of the controller that need no cluster."""

import pytest

from regate.admission import compile_resources
from regate.admission.model.rules import Controlled
from regate.admission.model.stored import StoredResource
from regate.controller import writer as writer_module
from regate.controller.writer import Writer
from regate.kube.errors import ClusterError
from tests.support.admission import request
from tests.support.admission_bundle import NEEDS_LABEL, needs_label
from tests.support.cluster import manifest
from tests.support.commands import run_regate

CLUSTER = ["--controller", "--kubeconfig", "nowhere"]
URL = ["--webhook-url", "https://127.0.0.1:1"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--controller"], "needs --kubeconfig"),
        ([*CLUSTER, "--frozen"], "--frozen refuses --controller"),
        ([*CLUSTER, "--frozen-digest", f"sha256:{'0' * 64}"], "--frozen refuses --controller"),
        ([*CLUSTER, "--no-reload"], "--no-reload refuses --controller"),
        (["bundle", "--audit-interval", "5s"], "--audit-interval needs --controller"),
        ([*CLUSTER, "--observe-only", *URL], "--observe-only forbids"),
        ([*CLUSTER, "--observe-only", "--leader-lease", "a/b"], "--observe-only forbids"),
        ([*CLUSTER, "--judge-kube-system"], "needs --webhook-service or --webhook-url"),
        ([*CLUSTER, "--export-vap"], "--export-vap needs --webhook-service or --webhook-url"),
        ([*CLUSTER, "--observe-only", "--export-vap"], "--observe-only forbids"),
        ([*CLUSTER, *URL], "webhooks need TLS"),
        ([*CLUSTER, *URL, "--webhook-secret", "a/b", "--tls-cert", "c"], "cannot be used with"),
        ([*CLUSTER, "--webhook-url", "http://127.0.0.1:1"], "only https://"),
        ([*CLUSTER, "--leader-lease", "regate"], "NAMESPACE/NAME"),
        ([*CLUSTER, *URL, "--webhook-timeout", "31s"], "from 1s to 30s"),
    ],
)
def test_settings_that_cannot_hold_are_refused(flags, complaint, monkeypatch):
    monkeypatch.setattr("regate.server.app.configure_logging_from", lambda _: None)
    outcome = run_regate("serve", *flags)
    assert outcome.status
    assert complaint in outcome.stderr


class Subject:
    """One value in a cluster, and a clock that moves only when told to."""

    def __init__(self, monkeypatch, *, stores=lambda value: value, may_write=True):
        self.now, self.value, self.sent, self._stores = 1000.0, None, 0, stores
        monkeypatch.setattr(writer_module, "monotonic", lambda: self.now)
        self.writer = Writer(None, lambda: may_write)

    def round(self, wanted, after=60, **options):
        def send():
            self.sent += 1
            self.value = self._stores(wanted)
            return self.value

        self.now += after
        self.writer.ensure("it", wanted, self.value, send, **options)
        return self.writer.end_round()


def test_what_the_api_server_prunes_is_written_once(monkeypatch):
    subject = Subject(monkeypatch, stores=lambda value: value[:1])
    assert [subject.round("ab") for _ in range(3)] == [[]] * 3
    assert subject.sent == 1


def test_what_was_pruned_is_written_again_in_case_the_schema_is_new(monkeypatch):
    kept = 1
    subject = Subject(monkeypatch, stores=lambda value: value[:kept])
    assert [subject.round("ab", schema_may_change=True) for _ in range(30)] == [[]] * 30
    assert (subject.value, subject.sent) == ("a", 5)
    kept = 2
    assert [subject.round("ab", schema_may_change=True) for _ in range(30)] == [[]] * 30
    assert (subject.value, subject.sent) == ("ab", 6)


def test_a_follower_writes_nothing(monkeypatch):
    subject = Subject(monkeypatch, may_write=False)
    subject.round("a")
    assert subject.sent == 0


def test_a_rival_writer_is_named_and_not_raced(monkeypatch):
    subject = Subject(monkeypatch)
    for _ in range(600):
        subject.value = "theirs"
        problems = subject.round("ours", after=0.1)
    assert "--observe-only" in problems[0]
    assert subject.sent < 8


def test_a_refusal_is_named_until_it_ends(monkeypatch):
    refusals = [ClusterError("forbidden", 403)]

    def stores(value):
        if refusals:
            raise refusals.pop()
        return value

    subject = Subject(monkeypatch, stores=stores)
    assert subject.round("a") == ["it could not be written: forbidden"]
    assert subject.round("a") == []


def controlled(*objects):
    stored = (obj | {"metadata": obj["metadata"] | {"uid": obj["kind"]}} for obj in objects)
    return compile_resources(
        map(StoredResource.of, stored), controlled=Controlled(account="regate")
    )


def test_a_template_that_would_break_its_constraints_gets_a_warning():
    schema = {"type": "object", "properties": {"label": {"type": "integer"}}}
    crd = {"spec": {"names": {"kind": "NeedsLabel"}, "validation": {"openAPIV3Schema": schema}}}
    stricter = NEEDS_LABEL | {"spec": NEEDS_LABEL["spec"] | {"crd": crd}}
    policy = controlled(NEEDS_LABEL, needs_label("owner"))
    verdict = policy.admit(request(stricter, "UPDATE", NEEDS_LABEL))
    assert verdict.allowed
    assert "NeedsLabel/needs-owner" in verdict.warning_texts[0]


@pytest.mark.parametrize(
    ("user", "group", "is_allowed"),
    [
        ("regate", "constraints.gatekeeper.sh", True),
        ("regate", "example.com", False),
        ("ada", "constraints.gatekeeper.sh", False),
    ],
)
def test_only_the_controller_s_own_writes_are_exempt(user, group, is_allowed):
    policy = controlled(NEEDS_LABEL, needs_label("owner", match={"kinds": []}))
    kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
    created = request(
        manifest(*kind, f"a.{group}", spec={"group": group}), userInfo={"username": user}
    )
    assert policy.admit(created).allowed == is_allowed
