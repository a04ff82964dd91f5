"""Images that the real cosign has signed, in a real registry, with no transparency log."""

import json
import subprocess
from base64 import b64encode
from contextlib import contextmanager

from tests.support.registry import HTPASSWD, INDEX_TYPE, running_registry
from tests.support.requirements import require_program

# Without these, cosign would contact Sigstore's public services.
_OFFLINE = ("--use-signing-config=false", "--tlog-upload=false")
FORMATS = {"two": ["--new-bundle-format=false"], "three": []}


def _cosign(folder, *arguments):
    command = [require_program("cosign"), *arguments]
    env = {"HOME": str(folder), "COSIGN_PASSWORD": ""}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr


def sign_with(key_pem, folder, images):
    """Imports a private key into cosign, and signs the image of each format with it."""
    (folder / "own.pem").write_text(key_pem)
    _cosign(folder, "import-key-pair", "--key=own.pem", "--output-key-prefix=own")
    for name, image in images.items():
        _cosign(folder, "sign", "--key=own.key", *_OFFLINE, *FORMATS[name], image)


@contextmanager
def signed_registry(folder):
    """It has a `public_key`, and the `digests` of three images with the tag `1`.

    cosign signed `shop/two` in the format of version 2, and `shop/three` in that of version 3. The
    latter is an index of two platforms. Nobody signed `shop/unsigned`.
    """
    _cosign(folder, "generate-key-pair")
    with running_registry(folder / "registry") as registry:
        registry.public_key = (folder / "cosign.pub").read_text()
        registry.digests = {
            name: registry.push(f"shop/{name}", "1", name.encode()) for name in ("two", "unsigned")
        }
        platforms = []
        for name in ("amd64", "arm64"):
            registry.push("shop/three", name, name.encode())
            platform = {"platform": {"os": "linux", "architecture": name}}
            platforms.append(registry.descriptor("shop/three", name) | platform)
        index = {"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": platforms}
        registry.digests["three"] = registry.put_manifest("shop/three", "1", index)
        for name, flags in FORMATS.items():
            image = f"{registry.host}/shop/{name}@{registry.digests[name]}"
            _cosign(folder, "sign", "--key=cosign.key", *_OFFLINE, *flags, image)
        yield registry


@contextmanager
def private_view(registry, folder, identity=None):
    """A second registry with the same images, for `ada` with the password `hunter2` alone."""
    (folder / "users").write_text(HTPASSWD)
    auth = {"htpasswd": {"realm": "test", "path": str(folder / "users")}}
    with running_registry(
        folder / "private", identity, auth=auth, storage=registry.storage
    ) as view:
        yield view


def pull_secret(name, namespace, host, password="hunter2"):
    config = {"auths": {host: {"auth": b64encode(f"ada:{password}".encode()).decode()}}}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": namespace},
        "type": "kubernetes.io/dockerconfigjson",
        "data": {".dockerconfigjson": b64encode(json.dumps(config).encode()).decode()},
    }
