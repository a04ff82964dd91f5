"""An external data Provider on loopback."""

import json
from base64 import b64encode
from contextlib import contextmanager

from tests.support import certificates, web
from tests.support.admission import manifest


def provider(url, authority, name="tags", **spec):
    spec = {"url": url, "caBundle": b64encode(authority.pem.encode()).decode()} | spec
    return manifest("Provider", name, None, api="externaldata.gatekeeper.sh/v1beta1", spec=spec)


def pinning(keys):
    """Pins each key, and has an error for one that starts with `bad`."""
    items = [
        {"key": key, "error": "unsigned"}
        if key.startswith("bad")
        else {"key": key, "value": key.removesuffix("@1") + "@1"}
        for key in keys
    ]
    return 200, {"response": {"idempotent": True, "items": items}}


class _Handler(web.Handler):
    def answer(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(asked)
        if not (answer := self.server.answers(asked["request"]["keys"])):
            self.drip("HTTP/1.1 200 OK\r\nX: ")
            return
        status, body = answer
        self.respond({"status": status}, body if isinstance(body, str) else json.dumps(body))


@contextmanager
def providing(folder, client_authority=None):
    """A server whose `answers` gives a status and a body for some keys, or None to hang."""
    authority = certificates.authority()
    identity = certificates.issue("provider", authority, hosts=["127.0.0.1"])
    with web.serving(tls=identity.server_context(folder, client_authority)) as server:
        server.RequestHandlerClass, server.answers = _Handler, pinning
        server.authority, server.provider = authority, provider(server.url(), authority)
        yield server
