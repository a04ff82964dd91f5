"""A real OCI registry on loopback."""

import json
import ssl
import subprocess
from contextlib import contextmanager, suppress
from hashlib import sha256

import httpx

from tests.support.control_plane import free_port
from tests.support.requirements import require_program
from tests.support.server import PATIENCE, wait_until

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
INDEX_TYPE = "application/vnd.oci.image.index.v1+json"
# The password `hunter2`, hashed with bcrypt.
HTPASSWD = "ada:$2b$04$xSMy.Reni5nqu5olyciYAOPRjO9SufMObadUTbJRFEnmX6T/jh0m2\n"
LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar+gzip"


def digest_of(content):
    return f"sha256:{sha256(content).hexdigest()}"


class Registry:
    """`sections` join or replace those of its configuration. With `identity` it serves TLS."""

    def __init__(self, folder, identity=None, **sections):
        self.host = f"127.0.0.1:{free_port()}"
        self._folder, self._process = folder, None
        folder.mkdir()
        http = {"addr": self.host}
        if identity:
            http["tls"] = dict(
                zip(("certificate", "key"), map(str, identity.write(folder)), strict=True)
            )
        storage = {"filesystem": {"rootdirectory": str(folder / "data")}}
        settings = {"version": "0.1", "storage": storage, "http": http, **sections}
        (folder / "registry.json").write_text(json.dumps(settings))
        self.storage = storage  # as the section of a second registry, for the same content
        self.origin = f"{'https' if identity else 'http'}://{self.host}"
        trust = ssl.create_default_context(cadata=identity.pem) if identity else False
        self.client = httpx.Client(
            base_url=self.origin, verify=trust, timeout=PATIENCE, trust_env=False
        )

    def start(self):
        def answers():
            assert self._process.poll() is None, self.log()
            with suppress(httpx.TransportError):
                return self.client.get("/v2/")
            return None

        command = [require_program("docker-registry"), "serve", self._folder / "registry.json"]
        with open(self._folder / "log", "a") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(answers, "the registry")

    def log(self):
        return (self._folder / "log").read_text()

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def push(self, repository, tag, content, media_type=LAYER_TYPE):
        """As OPA's manual has `oras push` do it. Returns the manifest's digest."""
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": self.put_blob(repository, b"{}", "application/vnd.oci.image.config.v1+json"),
            "layers": [self.put_blob(repository, content, media_type)],
        }
        return self.put_manifest(repository, tag, manifest)

    def put_manifest(self, repository, tag, manifest):
        text, headers = json.dumps(manifest).encode(), {"Content-Type": manifest["mediaType"]}
        path = f"/v2/{repository}/manifests/{tag}"
        self.client.put(path, content=text, headers=headers).raise_for_status()
        return digest_of(text)

    def manifest(self, repository, reference):
        headers = {"Accept": f"{MANIFEST_TYPE}, {INDEX_TYPE}"}
        path = f"/v2/{repository}/manifests/{reference}"
        return self.client.get(path, headers=headers).raise_for_status()

    def descriptor(self, repository, reference):
        found = self.manifest(repository, reference)
        text, media_type = found.content, found.json()["mediaType"]
        return {"mediaType": media_type, "digest": digest_of(text), "size": len(text)}

    def copy(self, source, reference, target, tag=None):
        """A manifest and all that it lists, from one repository to another."""
        found = self.manifest(source, reference)
        manifest = found.json()
        for entry in manifest.get("manifests", ()):
            self.copy(source, entry["digest"], target)
        for blob in filter(None, [manifest.get("config"), *manifest.get("layers", ())]):
            self.put_blob(target, self.stored(blob["digest"]).read_bytes(), blob["mediaType"])
        path = f"/v2/{target}/manifests/{tag or reference}"
        headers = {"Content-Type": manifest["mediaType"]}
        self.client.put(path, content=found.content, headers=headers).raise_for_status()

    def stored(self, digest):
        """The file that holds a blob or a manifest."""
        name = digest.removeprefix("sha256:")
        return self._folder / "data/docker/registry/v2/blobs/sha256" / name[:2] / name / "data"

    def put_blob(self, repository, content, media_type):
        upload = self.client.post(f"/v2/{repository}/blobs/uploads/").raise_for_status()
        url = f"{upload.headers['Location']}&digest={digest_of(content)}"
        self.client.put(url, content=content).raise_for_status()
        return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}


@contextmanager
def running_registry(folder, identity=None, **sections):
    registry = Registry(folder, identity, **sections)
    try:
        registry.start()
        yield registry
    finally:
        registry.stop()
        registry.client.close()
