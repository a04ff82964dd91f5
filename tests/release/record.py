"""Records the surface of the importable Regate, and samples of what it stores.

    python -m tests.release.record tests/release/VERSION

Run it once, on the commit that is released. A release's folder is never written again. It holds
all that its tests need, so `sources` and this file are free to change for the next release.
"""

import copy
import hmac
import json
import shutil
import sys
from base64 import b64encode, urlsafe_b64encode
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

import regate
from tests.release.samples import HERE, cache_name, denied_among, explain, output_of, replay
from tests.release.surface import surface
from tests.support.bundle_server import archive, bundle_server, delta, numbered, numbered_files
from tests.support.checks import ask
from tests.support.commands import run_opa
from tests.support.server import Server, wait_until, write_bundle
from tests.support.web import serving

SOURCES = HERE / "sources"
SECRET = "only-a-test-secret"


def write_json(name, value):
    Path(name).write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def build(source, output, *flags):
    with chdir(source):  # or the archive would hold the folder's path
        output_of("build", "-b", ".", "-o", output, *flags)


def record_policies(scratch):
    """The policy that writes the log, and a candidate that judges some of it otherwise."""
    build(SOURCES / "policy", Path("policy.tar.gz").resolve())
    candidate = shutil.copytree(SOURCES / "policy", scratch / "candidate")
    for name, old, new in [
        ("roles/data.yaml", "{ada: editor, bob: viewer}", "{ada: viewer, bob: editor}"),
        ("admission/constraints.yaml", "{name: ada}", "{name: bob}"),
        ("admission/constraints.yaml", "{value: platform}", "{value: shop}"),
        ("admission/constraints.yaml", "[registry.example.com]", "[other.example.com]"),
    ]:
        (candidate / name).write_text((candidate / name).read_text().replace(old, new))
    build(candidate, Path("candidate.tar.gz").resolve())


def token_of(user):
    def encode(content):
        return urlsafe_b64encode(content).rstrip(b"=")

    parts = b".".join(encode(json.dumps(x).encode()) for x in ({"alg": "HS256"}, {"sub": user}))
    return (parts + b"." + encode(hmac.digest(SECRET.encode(), parts, "sha256"))).decode()


def review_of(kind, owner, **fields):
    metadata = {"name": "web", "namespace": "shop", "labels": {"owner": owner}}
    request = {
        "uid": f"{kind}-of-{owner}",
        "operation": "CREATE",
        "namespace": "shop",
        "kind": {"group": "", "version": "v1", "kind": kind},
        "object": {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields},
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def record_log():
    flags = ["--decision-log=decisions.jsonl", "--decision-log-builtins"]
    with (
        serving() as web,
        Server("policy.tar.gz", *flags, "--decision-log-label=region=east") as server,
    ):
        server.decide("authz/allow", {"user": "ada"})
        for path, input in [
            ("allow", {"user": "bob", "password": "test-password", "card": "4111"}),
            ("login", {"password": "test-password"}),
            ("facts", {"user": "ada", "directory": web.url(body='{"team": "platform"}')}),
            ("level", {}),
            ("level", {"low": True, "high": True}),
            ("echo", {"text": "é\u2028😀", "big": 2**70, "fraction": 0.1, "none": None}),
        ]:
            server.http.post(f"/v1/data/authz/{path}", json={"input": input})
        server.http.post("/v1/query", json={"query": 'role := data.roles.members["ada"]'})
        for gateway, user in [("envoy", "ada"), ("nginx", "bob"), ("traefik", "ada")]:
            headers = {"authorization": f"Bearer {token_of(user)}", "cookie": "id=test-cookie"}
            assert ask(server, gateway, "/orders?page=2", headers).allowed is (user == "ada")
        images = {"containers": [{"image": "registry.example.com/app:1"}], "namespace": "shop"}
        image_review = {"apiVersion": "imagepolicy.k8s.io/v1alpha1", "kind": "ImageReview"}
        for route, review in [
            ("admit", review_of("Secret", "ada", data={"key": b64encode(b"test-key").decode()})),
            ("admit", review_of("ConfigMap", "bob")),
            ("mutate", review_of("ConfigMap", "ada")),
            ("imagereview", image_review | {"spec": images}),
        ]:
            server.http.post(f"/v1/{route}", json=review).raise_for_status()
        assert server.stop() == 0
    bundles = ("policy.tar.gz", "candidate.tar.gz")
    write_json("replays.json", {name: replay("decisions.jsonl", name) for name in bundles})


def record_explanations():
    questions = [
        ("authz/allow", {"user": "ada"}),
        ("authz/allow", {"usr": "ada"}),
        ("authz/login", {"password": 7}),
    ]
    write_json(
        "explanations.json",
        [{"path": path, "input": each, "json": explain(path, each)} for path, each in questions],
    )


def record_shapes():
    Path("shapes").mkdir()
    flags = ["--vary=spec.containers.app.env.TENANT.value=t-[0-9]+", "--tolerate=pull-secrets"]
    with chdir(SOURCES / "shapes"):
        text = output_of("shape", "register", "workloads.yaml", "--inject=injected.yaml", *flags)
        spec = yaml.safe_load(Path("workloads.yaml").read_text())["spec"]["template"]["spec"]
        spec["containers"] += yaml.safe_load(Path("injected.yaml").read_text())["spec"][
            "containers"
        ]
    Path("shapes/registration.yaml").write_text(text, encoding="utf-8")

    def pod(name, app=(), **fields):
        own = copy.deepcopy(spec | fields)
        own["containers"][0].update(app)
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": own}

    admitted = [
        pod("as-registered"),
        pod("value-that-may-vary", {"env": [{"name": "TENANT", "value": "t-42"}]}),
        pod("other-spelling", {"resources": {"limits": {"memory": "1536Mi"}}}),
        pod("default-written-out", dnsPolicy="ClusterFirst"),
        pod("tolerated-addition", imagePullSecrets=[{"name": "pull"}]),
    ]
    denied = [
        pod("not-injected", containers=spec["containers"][:1]),
        pod("other-image", {"image": "registry.example.com/app:1.5"}),
        pod("value-outside-its-pattern", {"env": [{"name": "TENANT", "value": "x"}]}),
    ]
    names = [each["metadata"]["name"] for each in denied]
    assert denied_among(admitted + denied) == names
    write_json("pods.json", {"denied": names, "pods": admitted + denied})


def record_signed_bundles(scratch):
    """Private keys are made here and thrown away."""
    Path("signed").mkdir()
    source = write_bundle(scratch / "signed", numbered_files(1))
    claims = write_bundle(scratch, {"claims.json": {"scope": "read"}}) / "claims.json"
    pem, bundles = serialization.Encoding.PEM, []
    for algorithm, key in {
        "RS256": rsa.generate_private_key(65537, 2048),
        "PS384": rsa.generate_private_key(65537, 2048),
        "ES256": ec.generate_private_key(ec.SECP256R1()),
        "EdDSA": ed25519.Ed25519PrivateKey.generate(),
        "HS512": None,
    }.items():
        private = public = SECRET
        if key:
            private, public = scratch / "private.pem", f"signed/{algorithm}.pem"
            form = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
            private.write_bytes(key.private_bytes(pem, *form))
            form = serialization.PublicFormat.SubjectPublicKeyInfo
            Path(public).write_bytes(key.public_key().public_bytes(pem, form))
        file = f"signed/{algorithm}.tar.gz"
        flags = [f"--signing-alg={algorithm}", "--verification-key-id=ci"]
        signing = [f"--signing-key={private}", f"--claims-file={claims}"]
        build(source, Path(file).resolve(), *flags, *signing)
        bundles.append(
            {
                "file": file,
                "flags": [*flags, "--scope=read", f"--verification-key={public}"],
                "digest": output_of("digest", file).strip(),
                "revision": "r1",
                "n": 1,
            }
        )
    write_json("signed.json", bundles)


def signed_delta(scratch, number):
    patch = {"data": [{"op": "replace", "path": "/d/n", "value": number}]}
    files = {"patch.json": patch, ".manifest": {"revision": f"r{number}"}}
    with chdir(write_bundle(scratch / f"delta-{number}", files)):
        key = ["--signing-alg=HS512", f"--signing-key={SECRET}"]
        signing = run_opa("sign", "-b", ".", *key, f"--claims-file={scratch / 'claims.json'}")
        assert signing.status == 0, signing
        return archive({path.name: path.read_bytes() for path in Path().iterdir()})


def record_caches(scratch):
    Path("caches").mkdir()
    verifying = ["--signing-alg=HS512", "--verification-key-id=ci", f"--verification-key={SECRET}"]

    def case(name, downloads, flags, client):
        folder = scratch / f"cache-{name}"
        polling = ["--bundle-poll=30ms", f"--bundle-cache-dir={folder}"]
        with bundle_server(downloads[0]) as remote, Server(remote.url, *polling, *flags) as server:
            file = folder / cache_name(remote.url, client)
            for download in downloads:
                remote.publish(download)
                wait_until(lambda new=download: file.exists() and file.read_bytes().endswith(new))
            n, revision = len(downloads), f"r{len(downloads)}"
            assert (server.decide("p/n"), server.status().revision) == (n, revision)
        shutil.copyfile(file, kept := f"caches/{name}.bundle")
        expected = {"revision": revision, "n": n}
        return {"file": kept, "url": remote.url, "client": client, "flags": flags, **expected}

    deltas = [delta(("upsert", "/d/n", n), **{".manifest": {"revision": f"r{n}"}}) for n in (2, 3)]
    signed = [Path("signed/HS512.tar.gz").read_bytes(), signed_delta(scratch, 2)]
    login = ["--bundle-username=ada", "--bundle-token=test-token"]
    cases = [
        case("whole", [numbered(1)], [], ["", "", "", ""]),
        case("deltas", [numbered(1), *deltas], login, ["ada", "test-token", "", ""]),
        case("signed-delta", signed, [*verifying, "--scope=read"], ["", "", "", ""]),
    ]
    write_json("caches.json", cases)


def main(folder):
    print(f"Recording {Path(regate.__file__).parent} in {folder}")
    Path(folder).mkdir()
    with TemporaryDirectory() as temporary, chdir(folder):
        scratch = Path(temporary)
        record_policies(scratch)
        record_log()
        record_explanations()
        record_shapes()
        record_signed_bundles(scratch)
        record_caches(scratch)
        Path("surface.txt").write_text("".join(f"{line}\n" for line in surface(scratch)))


if __name__ == "__main__":
    main(*sys.argv[1:])
