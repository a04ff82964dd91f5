"""ImagePolicy's signatures, as the real cosign writes them to a real registry."""

import json
from base64 import b64encode
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import httpx
import pytest
import yaml

from regate import RegoError
from regate.admission.model.constraints import EnforcementPoint
from regate.admission.model.pull_secrets import logins_for, read_logins
from regate.admission.model.requests import Request
from regate.admission.review.image_reviews import parse_image_review
from regate.bundles import read_bundle, shipped_policies
from regate.compat.crypto import signatures
from regate.net import make_host
from regate.policy import Policy
from regate.rego.runtime.context import Options
from regate.rego.runtime.host import Host
from regate.rego.values import parse_number
from tests.support import admission, certificates
from tests.support.admission import as_yaml, constraint, expansion, request, template
from tests.support.commands import run_regate
from tests.support.cosign import FORMATS, private_view, pull_secret, sign_with, signed_registry
from tests.support.packs import MARK, deployment, load_pack, pod, policy_bundle, verifier
from tests.support.registry import INDEX_TYPE, MANIFEST_TYPE
from tests.support.web import in_background, refusing_url

OTHER_KEY = certificates.public_pem(certificates.new_key())
LOGIN = f"Basic {b64encode(b'ada:hunter2').decode()}"
UNSIGNED = "by a trusted key"
each_format = pytest.mark.parametrize("name", FORMATS)
_serial = count()


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with signed_registry(tmp_path_factory.mktemp("signed")) as running:
        yield running


@pytest.fixture(scope="module")
def private(registry, tmp_path_factory):
    identity = certificates.issue("registry", hosts=["127.0.0.1"])
    with private_view(registry, tmp_path_factory.mktemp("private"), identity) as view:
        view.pem = identity.pem
        yield view


class _Front(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers["Authorization"]))
        if (answer := server.respond(self.path, self.headers)) == "hang":
            server.stopping.wait()
            return
        if answer is None:
            real = server.upstream.get(self.path, headers={"Accept": self.headers["Accept"]})
            kept = {k: v for k, v in real.headers.items() if k in server.passed_headers}
            answer = real.status_code, kept, real.content
        status, headers, body = answer
        with suppress(OSError):
            self.send_response_only(status)
            for key, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(key, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET  # noqa: N815


class _Listener(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def in_front_of(registry):
    """The registry at another address, except where `respond` gives an answer or "hang"."""
    with (
        _Listener(("127.0.0.1", 0), _Front) as server,
        httpx.Client(base_url=registry.origin, verify=False, trust_env=False) as server.upstream,
    ):
        server.host = f"127.0.0.1:{server.server_port}"
        server.requests = []
        server.respond, server.passed_headers = lambda *_: None, {"docker-content-digest"}
        with in_background(server):
            yield server


@pytest.fixture
def front(registry):
    with in_front_of(registry) as server:
        yield server


@pytest.fixture
def rule(registry):
    def make(*hosts, name="images", failure_policy="Ignore", others=None, **settings):
        settings = {"publicKeys": [registry.public_key], "cacheSeconds": 0} | settings
        parameters = {"allowedRepositories": [f"{host}/shop" for host in hosts]}
        parameters |= {"signatures": settings, **(others or {})}
        spec = {"failurePolicy": failure_policy, "parameters": parameters}
        return constraint(name, kind="ImagePolicy", **spec)

    return make


def load(*objects):
    return load_pack("ImagePolicy", *objects)


def submit(policy, candidate, operation="CREATE", old=None, seconds=20):
    """The verdict of the validating webhook, with the pod as the mutating one left it."""
    options = Options(timeout=seconds)
    mutation = policy.mutate(request(candidate, operation, old), options=options)
    if not mutation.allowed:
        return mutation
    verdict = policy.admit(request(mutation.object, operation, old), options=options)
    verdict.object = mutation.object
    return verdict


def admitted(verdict, mark=None):
    """The image of its first container."""
    assert verdict.allowed, verdict.message
    assert verdict.object["metadata"]["annotations"].get(MARK) == mark
    return verdict.object["spec"]["containers"][0]["image"]


def denial(verdict):
    assert not verdict.allowed
    assert MARK not in verdict.object["metadata"]["annotations"]
    return verdict.message


def running(*images, **fields):
    containers = [{"name": f"c{number}", "image": each} for number, each in enumerate(images)]
    return pod(containers=containers, **fields)


def signature_tag(name, digest):
    return digest.replace(":", "-") + (".sig" if name == "two" else "")


def signed_copy(registry, name):
    """A repository of the test's own."""
    target = f"shop/copy{next(_serial)}"
    for tag in ("1", signature_tag(name, registry.digests[name])):
        registry.copy(f"shop/{name}", tag, target)
    return target


@each_format
def test_a_signed_image_is_pinned(registry, rule, name):
    policy, image = load(rule(registry.host)), f"{registry.host}/shop/{name}"
    digest = registry.digests[name]
    assert admitted(submit(policy, pod(image=f"{image}:1"))) == f"{image}:1@{digest}"
    for written in (f"{image}@{digest}", f"{image}:gone@{digest}"):
        assert admitted(submit(policy, pod(image=written))) == written


@each_format
def test_one_of_the_keys_must_have_signed(registry, rule, name):
    candidate = pod(image=f"{registry.host}/shop/{name}:1")
    assert UNSIGNED in denial(submit(load(rule(registry.host, publicKeys=[OTHER_KEY])), candidate))
    for keys in ([OTHER_KEY, registry.public_key], [OTHER_KEY + registry.public_key]):
        assert admitted(submit(load(rule(registry.host, publicKeys=keys)), candidate))


@each_format
def test_the_signature_of_another_image_does_not_count(registry, rule, name):
    target = signed_copy(registry, name)
    other = registry.push(target, "other", b"other")
    genuine = signature_tag(name, registry.digests[name])
    registry.copy(target, genuine, target, signature_tag(name, other))
    policy = load(rule(registry.host))
    assert UNSIGNED in denial(submit(policy, pod(image=f"{registry.host}/{target}:other")))
    assert admitted(submit(policy, pod(image=f"{registry.host}/{target}:1")))


@pytest.mark.parametrize(
    ("image", "want"),
    [
        ("unsigned:1", UNSIGNED),
        ("three:amd64", UNSIGNED),  # only its index is signed
        ("two:gone", "the registry answered 404"),
        ("gone:1", "the registry answered 404"),
        (f"two@sha384:{'a' * 96}", "could not be read"),
        pytest.param(f"{'a' * 300}:1", "could not be read", id="too long a name for its disk"),
    ],
)
def test_denials_that_ignore_does_not_waive(registry, rule, image, want):
    candidate = pod(image=f"{registry.host}/shop/{image}", annotations={MARK: "true"})
    assert want in denial(submit(load(rule(registry.host)), candidate))


@pytest.mark.parametrize(("kind", "want"), [("RSA", ""), ("Ed25519", "uses Ed25519ph")])
def test_a_key_that_cosign_imports(registry, rule, tmp_path, kind, want):
    key, images = certificates.new_key(kind), {}
    for name in FORMATS:
        target = f"shop/imported-{next(_serial)}"
        images[name] = f"{registry.host}/{target}@{registry.push(target, '1', b'own')}"
    sign_with(certificates.private_pem(key), tmp_path, images)
    policy = load(rule(registry.host, publicKeys=[certificates.public_pem(key)]))
    for image in images.values():
        verdict = submit(policy, pod(image=image))
        assert want in denial(verdict) if want else admitted(verdict)


def test_a_plain_ed25519_signature(registry, rule):
    key, target = certificates.new_key("Ed25519"), signed_copy(registry, "two")
    tag = signature_tag("two", registry.digests["two"])
    manifest = registry.manifest(target, tag).json()
    [layer] = manifest["layers"]
    signature = signatures.sign(key, "EdDSA", registry.stored(layer["digest"]).read_bytes())
    layer["annotations"]["dev.cosignproject.cosign/signature"] = b64encode(signature).decode()
    registry.put_manifest(target, tag, manifest)
    policy = load(rule(registry.host, publicKeys=[certificates.public_pem(key)]))
    assert admitted(submit(policy, pod(image=f"{registry.host}/{target}:1")))


def test_a_malformed_key_denies_and_says_so(registry, rule):
    key = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----\n"
    policy = load(rule(registry.host, publicKeys=[key]))
    assert "keys is malformed" in denial(submit(policy, pod(image=f"{registry.host}/shop/two:1")))


def test_every_place_for_an_image_is_pinned(registry, rule):
    image = f"{registry.host}/shop/two:1"
    one, volumes = [{"name": "a", "image": image}], [{"name": "a", "image": {"reference": image}}]
    candidate = running(image, image, initContainers=one, ephemeralContainers=one, volumes=volumes)
    verdict = submit(load(rule(registry.host)), candidate)
    assert admitted(verdict)
    assert json.dumps(verdict.object).count(f"{image}@{registry.digests['two']}") == 5


def test_a_tag_that_moves_between_the_webhooks_changes_nothing(registry, rule):
    target, policy = signed_copy(registry, "two"), load(rule(registry.host))
    image = f"{registry.host}/{target}:1"
    assert "its tag can move" in policy.admit(request(pod(image=image))).message
    pinned = policy.mutate(request(pod(image=image))).object
    registry.push(target, "1", b"other")
    assert policy.admit(request(pinned)).allowed
    assert pinned["spec"]["containers"][0]["image"] == f"{image}@{registry.digests['two']}"
    assert UNSIGNED in denial(submit(policy, pod(image=image)))


def test_pinning_does_not_hide_an_implied_tag(registry, rule):
    target = signed_copy(registry, "two")
    registry.copy(target, "1", target, "latest")
    tags = constraint("tags", kind="ImagePolicy", parameters={"deniedTags": ["latest"]})
    verdict = submit(load(rule(registry.host), tags), pod(image=f"{registry.host}/{target}"))
    assert 'has the denied tag "latest"' in denial(verdict)


def test_an_update_is_judged_by_its_new_images(registry, front, rule):
    policy, old = load(rule(front.host)), running(*[f"{front.host}/shop/unsigned:1"] * 2)
    assert admitted(submit(policy, old, "UPDATE", old)).endswith("unsigned:1")
    assert front.requests == []
    new = running(f"{front.host}/shop/two:1", f"{front.host}/shop/unsigned:1")
    assert admitted(submit(policy, new, "UPDATE", old)).endswith(registry.digests["two"])


def test_the_cache_is_by_repository_digest_and_keys(registry, front, rule):
    policy, digest = load(rule(front.host, cacheSeconds=60)), registry.digests["two"]
    target = signed_copy(registry, "two")
    pinned = admitted(submit(policy, pod(image=f"{front.host}/{target}:1")))
    paths = [path for path, _ in front.requests]
    assert len(paths) == len(set(paths))  # the second webhook asked for nothing
    front.requests.clear()
    assert admitted(submit(policy, pod(image=pinned)))
    assert front.requests == []
    assert admitted(submit(policy, pod(image=f"{front.host}/{target}:1"))) == pinned
    assert [path for path, _ in front.requests] == ["/v2/", f"/v2/{target}/manifests/1"]

    rotated = load(rule(front.host, cacheSeconds=60, publicKeys=[OTHER_KEY]))
    assert UNSIGNED in denial(submit(rotated, pod(image=pinned)))
    registry.copy(target, "1", bare := f"{target}-bare")
    assert UNSIGNED in denial(submit(policy, pod(image=f"{front.host}/{bare}@{digest}")))
    registry.copy(target, signature_tag("two", digest), bare)  # a denial is not cached
    assert admitted(submit(policy, pod(image=f"{front.host}/{bare}@{digest}")))


def test_a_registry_with_the_referrers_api(registry, front, rule):
    tag = signature_tag("three", registry.digests["three"])
    index = registry.manifest("shop/three", tag).json()
    index["manifests"][0]["artifactType"] = "application/vnd.dev.sigstore.bundle.v0.3+json"

    def respond(path, _):
        if "/referrers/" in path:
            return 200, {"Content-Type": INDEX_TYPE}, json.dumps(index).encode()
        return (404, {}, b"") if path.endswith(tag) else None

    front.respond, front.passed_headers = respond, ()  # nor does it name a digest
    image = admitted(submit(load(rule(front.host)), pod(image=f"{front.host}/shop/three:1")))
    assert image.endswith(registry.digests["three"])


@pytest.mark.parametrize(
    ("part", "answer"),
    [
        ("/", "hang"),
        ("/", (500, {}, b"")),
        ("/", (502, {}, b"")),
        ("/manifests/", (503, {}, b"")),
        (".sig", (503, {}, b"")),
    ],
    ids=str,
)
def test_a_registry_that_cannot_answer_follows_the_failure_policy(front, rule, part, answer):
    front.respond = lambda path, _: answer if part in path else None
    candidate = running(f"{front.host}/shop/two:1", f"{front.host}/shop/unsigned:1")
    settings = {"timeoutSeconds": 0.1} if answer == "hang" else {}
    verdict = submit(load(rule(front.host, **settings)), candidate)
    assert admitted(verdict, mark="true")
    assert verdict.audit_annotations["failed-open"] == "true"
    closed = load(rule(front.host, failure_policy="Fail", **settings))
    assert "the registry did not answer" in denial(submit(closed, candidate))


def test_one_registrys_outage_excuses_no_other_image(registry, rule):
    with refusing_url() as url:
        gone = url.split("/")[2]
        policy = load(rule(gone, registry.host))
        verdict = submit(policy, running(f"{registry.host}/shop/two:1", f"{gone}/shop/a:1"))
        assert admitted(verdict, mark="true").endswith(registry.digests["two"])
        verdict = submit(policy, running(f"{gone}/shop/a:1", f"{registry.host}/shop/unsigned:1"))
        assert (verdict.allowed, UNSIGNED in verdict.message) == (False, True)


def test_a_registry_that_is_back_for_the_second_webhook(front, rule):
    policy, front.respond = load(rule(front.host)), lambda *_: (503, {}, b"")
    good, bad = (
        policy.mutate(request(pod(image=f"{front.host}/shop/{name}:1"))).object
        for name in ("two", "unsigned")
    )
    front.respond = lambda *_: None
    assert (policy.admit(request(good)).allowed, good["metadata"]["annotations"]) == (
        True,
        {MARK: "true"},
    )
    assert UNSIGNED in policy.admit(request(bad)).message


@pytest.mark.parametrize(
    ("part", "answer", "want"),
    [
        *(("/", (status, {}, b""), f"answered {status}") for status in (401, 403, 404, 429)),
        ("/manifests/1", "hang", "timed out"),
        ("/manifests/1", (500, {}, b""), "answered 500"),
        ("/manifests/1", (504, {}, b""), "answered 504"),
        ("/manifests/1", (307, {"Location": "1"}, b""), "stopped after 5 redirects"),
        (".sig", (403, {}, b""), "answered 403"),
        (".sig", (200, {}, b" " * 300_000), "passed the limit"),
        (".sig", (200, {}, b"\xff{"), UNSIGNED),
        (".sig", (200, {}, b'{"layers": [1, {"mediaType": 2}]}'), UNSIGNED),
        ("/blobs/", "hang", "timed out"),
        ("/blobs/", (503, {}, b""), "answered 503"),
        ("/blobs/", (200, {}, b"{}"), "does not match its digest"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_trouble_with_an_image_is_no_outage(front, rule, part, answer, want):
    front.respond = lambda path, _: answer if part in path else None
    policy = load(rule(front.host, timeoutSeconds=0.5 if answer == "hang" else 2))
    assert want in denial(submit(policy, pod(image=f"{front.host}/shop/two:1")))


def test_a_review_that_runs_out_of_time_is_no_outage(front, rule):
    front.respond = lambda *_: "hang"
    verdict = submit(load(rule(front.host)), pod(image=f"{front.host}/shop/two:1"), seconds=0.5)
    assert "time" in denial(verdict)


def test_slow_images_leave_the_verifier_its_time(front, rule):
    front.respond = lambda path, _: "hang" if "/manifests/" in path else None
    with verifier() as service:
        policy = load(rule(front.host, others={"verifierUrl": service.url}))
        assert "time" in denial(submit(policy, pod(image=f"{front.host}/shop/two:1"), seconds=1))
        assert len(service.reviews) == 2


def test_many_signatures_cost_few_requests(registry, front, rule):
    digest = registry.digests["unsigned"]
    entries = [{"mediaType": MANIFEST_TYPE, "digest": f"sha256:{n:064}"} for n in range(500)]
    listing = json.dumps({"manifests": [*entries, {"digest": "../../../other/tags/list"}]})
    front.respond = lambda path, _: (200, {}, listing.encode()) if "/referrers/" in path else None
    assert denial(submit(load(rule(front.host)), pod(image=f"{front.host}/shop/unsigned@{digest}")))
    assert len(front.requests) < 50
    assert not any("other" in path for path, _ in front.requests)


def test_a_pod_that_is_denied_anyway_contacts_nobody(registry, front, rule):
    image, policy = f"{front.host}/shop/two:1", load(rule(front.host))
    assert "use one from" in denial(submit(load(rule(registry.host)), pod(image=image)))
    assert "use one from" in denial(submit(policy, running(image, f"{front.host}/other/a:1")))
    assert "at most 32" in denial(submit(policy, running(*(f"{image}{n}" for n in range(33)))))
    assert front.requests == []


def test_allow_host_covers_registries_and_is_no_outage(front, rule):
    policy = admission.load(rule(front.host), host=make_host(allowed_hosts=["localhost"]))
    assert "unallowed host" in denial(submit(policy, pod(image=f"{front.host}/shop/two:1")))
    assert front.requests == []


def with_secrets(image, *names, namespace="shop"):
    return pod(namespace=namespace, image=image, imagePullSecrets=[{"name": n} for n in names])


def test_pull_secrets(private, rule):
    secrets = [
        pull_secret("right", "shop", private.host),
        pull_secret("wrong", "shop", private.host, "guess"),
        pull_secret("elsewhere", "shop", "registry.example.com"),
        pull_secret("garbled", "shop", private.host) | {"data": {".dockerconfigjson": "hunter2"}},
        pull_secret("opaque", "shop", private.host) | {"type": "Opaque"},
    ]
    image, settings = f"{private.host}/shop/three:1", {"caCert": private.pem, "cacheSeconds": 60}
    policy = load(rule(private.host, usePullSecrets=True, **settings), *secrets)
    pinned = admitted(submit(policy, with_secrets(image, "gone", "garbled", "wrong", "right")))
    assert admitted(submit(policy, with_secrets(pinned, "right")))
    # What is cached by now serves neither another login nor another namespace.
    for candidate, want in [
        (with_secrets(pinned), "name a pull secret"),
        (with_secrets(pinned, "wrong", "elsewhere"), "name a pull secret"),
        (with_secrets(pinned, "garbled"), "'garbled' is malformed"),
        (with_secrets(pinned, "opaque"), "'opaque' is not of the type"),
        (with_secrets(pinned, "right", namespace="other"), "'right' was not found"),
    ]:
        message = denial(submit(policy, candidate))
        assert ("answered 401" in message, want in message) == (True, True), message
    withheld = load(rule(private.host, **settings), *secrets)
    assert "not set usePullSecrets" in denial(submit(withheld, with_secrets(pinned, "right")))


@pytest.mark.parametrize(
    ("entry", "repository", "want"),
    [
        ("https://index.docker.io/v1/", "docker.io/library/nginx", True),
        ("*.example.com", "eu.example.com/web", True),
        ("*.example.com", "a.eu.example.com/web", False),
        ("example.com/team", "example.com/team/web", True),
        ("example.com/team", "example.com/other/web", False),
        ("example.com", "example.com:5000/web", False),
        ("[::1]:5000", "[::1]:5000/web", True),
    ],
)
def test_which_entry_of_a_secret_applies(entry, repository, want):
    text = json.dumps({entry: {"username": "ada", "password": "hunter2"}})
    old_style = {"type": "kubernetes.io/dockercfg", "stringData": {".dockercfg": text}}
    for secret in (old_style, pull_secret("a", "shop", entry)):
        assert logins_for(repository, read_logins(secret)) == [LOGIN] * want


@pytest.fixture
def hosted(registry, front):
    """As public registries are: tokens come from a second host, and blobs from a third."""
    with in_front_of(registry) as issuer, in_front_of(registry) as store:

        def respond(path, headers):
            if headers["Authorization"] != "Bearer t0ken":
                return 401, {"WWW-Authenticate": f'Bearer realm="http://{issuer.host}/t"'}, b""
            moved = 307, {"Location": f"http://{store.host}{path}?sig=s1gned"}, b""
            return moved if "/blobs/" in path else None

        grant, refusal = (200, {}, b'{"token": "t0ken"}'), (401, {}, b"")
        issuer.respond = lambda _, headers: grant if headers["Authorization"] == LOGIN else refusal
        front.respond = respond
        yield issuer, store


def test_only_listed_hosts_are_contacted(front, hosted, rule):
    issuer, store = hosted

    def verdict(*listed):
        settings = {"usePullSecrets": True, "otherHosts": [each.host for each in listed]}
        policy = load(rule(front.host, **settings), pull_secret("a", "shop", front.host))
        return submit(policy, with_secrets(f"{front.host}/shop/two:1", "a"))

    assert f"on to {issuer.host}, which otherHosts does not list" in denial(verdict())
    assert issuer.requests == []
    assert f"on to {store.host}, which otherHosts does not list" in denial(verdict(issuer))
    assert store.requests == []
    assert admitted(verdict(issuer, store))
    assert {login for _, login in store.requests} == {None}
    assert {login for _, login in front.requests} == {None, "Bearer t0ken"}

    issuer.respond = lambda _, headers: (503 if headers["Authorization"] else 401, {}, b"")
    assert denial(verdict(issuer, store))  # only this login upsets it
    issuer.respond = lambda *_: (503, {}, b"")
    assert admitted(verdict(issuer, store), mark="true")


def test_a_review_replays_from_calls_that_hold_no_secret(front, hosted, rule):
    settings = {"usePullSecrets": True, "otherHosts": [each.host for each in hosted]}
    objects = rule(front.host, **settings), pull_secret("a", "shop", front.host)
    review, calls = request(with_secrets(f"{front.host}/shop/three:1", "a")), {}

    def record(name, operands, call):
        return calls.setdefault(repr((name, operands)), call())

    live = load(*objects).mutate(review, options=Options(around_nondeterministic=record))
    recall = Options(around_nondeterministic=lambda name, given, _: calls[repr((name, given))])
    replayed = admission.load(objects[0], host=Host()).mutate(review, options=recall)
    assert replayed.patch == live.patch != []
    assert not any(each in repr(calls) for each in ("hunter2", LOGIN[6:], "t0ken", "s1gned"))


def test_an_image_review_needs_a_digest(registry, rule):
    policy = load(rule(registry.host))

    def verdict(image):
        spec = {"containers": [{"image": f"{registry.host}/shop/{image}"}]}
        review = {"apiVersion": "imagepolicy.k8s.io/v1alpha1", "kind": "ImageReview"}
        parsed = parse_image_review(review | {"spec": spec | {"annotations": {MARK: "true"}}})
        return policy.admit_images(parsed, policy.inventory, Options())

    assert verdict(f"two@{registry.digests['two']}").allowed
    assert "add @sha256" in verdict("two:1").message
    assert UNSIGNED in verdict(f"unsigned@{registry.digests['unsigned']}").message


def test_an_audit_warns_of_a_pod_that_is_not_pinned(registry, rule):
    stored = Request.for_object(pod(image=f"{registry.host}/shop/two:1"), operation="")
    verdict = load(rule(registry.host)).admit(stored, point=EnforcementPoint.AUDIT)
    assert verdict.allowed
    assert ["is not pinned" in each.message for each in verdict.warnings] == [True]


def test_an_expanded_workload_needs_no_digest(registry, rule):
    policy = load(rule(registry.host), expansion())
    good, bad = (
        request(deployment(pod(image=f"{registry.host}/shop/{name}:1")))
        for name in ("two", "unsigned")
    )
    assert policy.admit(good).allowed
    assert UNSIGNED in policy.admit(bad).message


def test_review_checks_a_workload_and_changes_nothing(registry, rule, tmp_path):
    bundle = policy_bundle(tmp_path / "policy", rule(registry.host))
    good = pod("good", image=f"{registry.host}/shop/three:1")
    bad = deployment(pod(image=f"{registry.host}/shop/unsigned:1"))
    (tmp_path / "app.yaml").write_text(as_yaml(good, bad))
    outcome = run_regate("review", f"-p{bundle}", "--explain", str(tmp_path / "app.yaml"))
    assert (outcome.status, UNSIGNED in outcome.stdout) == (1, True)
    assert "good" not in outcome.stdout + outcome.stderr


def test_a_shape_admits_an_image_with_and_without_its_pin(registry, rule, tmp_path):
    candidate, images = pod(image=f"{registry.host}/shop/two:1"), rule(registry.host)
    (file := tmp_path / "pod.json").write_text(json.dumps(candidate))
    bundle = policy_bundle(tmp_path / "policy", images)
    pattern = f"--require=spec.containers.app.image={registry.host}/shop/two:1(@sha256:[0-9a-f]+)?"
    shapes = yaml.safe_load(run_regate("shape", "register", str(file), pattern).stdout)
    assert "@sha256:" in admitted(submit(load(images, shapes), candidate))
    assert (
        run_regate("review", "-p", str(policy_bundle(bundle, images, shapes)), str(file)).status
        == 0
    )


def test_only_a_pack_gets_the_hosts_functions():
    lib = "package regate.host\nrecall(_) := 7"
    rego = 'package check\nviolation[{"msg": "own"}] { data.regate.host.recall(1) == 7 }'
    policy = admission.load(template(rego=rego, libs=[lib]), constraint())
    assert "own" in policy.admit(request(pod())).message


def test_a_copy_of_the_pack_compiles_without_its_tests():
    modules = read_bundle(shipped_policies() / "image-policy").modules
    policy = Policy.from_modules([m for m in modules if "_test" not in m.location.file])
    assert policy.evaluate("regate/image_policy/max_images") == 32


@pytest.mark.parametrize(
    ("changes", "want"),
    [
        ({"allowedRepositories": None}, "allowedRepositories"),
        ({"signatures": {}}, "publicKeys"),
        ({"signatures": {"publicKeys": []}}, "publicKeys"),
        ({"signatures": {"publicKeys": ["cosign.pub"]}}, "publicKeys"),
        ({"signatures": {"publicKeys": [OTHER_KEY], "otherHosts": ["*"]}}, "otherHosts"),
        ({"signatures": {"publicKeys": [OTHER_KEY], "keyless": True}}, "unknown field"),
    ],
)
def test_settings_that_could_never_work_fail_the_load(changes, want):
    parameters = {"allowedRepositories": ["example.com"], "signatures": {"publicKeys": [OTHER_KEY]}}
    with pytest.raises(RegoError, match=want):
        load(constraint(kind="ImagePolicy", parameters=parameters | changes))


def test_a_timeout_may_be_spelled_in_any_way(front, rule):
    policy = admission.load_stored(rule(front.host, timeoutSeconds=parse_number("2.50")))
    verdict = submit(policy, pod(image=f"{front.host}/shop/missing:1"))
    assert front.requests, verdict.message
