"""One loopback mock of every issuer of credentials, and of a store that accepts only theirs.

Every secret that it knows or issues has `SECRET` in it, so a test can search any text for a leak.
"""

import json
import time
from base64 import b64decode, b64encode, urlsafe_b64decode, urlsafe_b64encode
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from tests.support.aws_signatures import Signer, signer_of
from tests.support.bundle_server import numbered
from tests.support.certificates import new_key
from tests.support.registry import LAYER_TYPE, MANIFEST_TYPE, digest_of
from tests.support.web import in_background

SECRET = "hush"
BUNDLE = numbered(1)
_DIGESTS = {32: hashes.SHA256(), 48: hashes.SHA384(), 64: hashes.SHA512()}


def base64url(raw):
    return urlsafe_b64encode(raw).decode().rstrip("=")


def from_base64url(text):
    return urlsafe_b64decode(text + "==")


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    signer: Signer | None = None
    status: int | None = None

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    @property
    def is_for_store(self):
        return self.path.startswith(("/store/", "/v2/"))


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        status, headers, content = self.server.cloud.answer(
            Request(self.command, self.path, headers, body)
        )
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response_only(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)


class _Listener(ThreadingHTTPServer):
    def server_bind(self):
        self.socket.bind(self.server_address)  # the usual one also looks up the host's name

    def handle_error(self, *_):
        """Clients give up and refuse certificates on purpose."""


class Cloud:
    """`intercept(request)` may give `(status, headers, body)` in place of the usual answer."""

    def __init__(self):
        self.requests = []
        self.intercept = lambda request: None
        self.lifetime = 3600
        self.authorizations = set()  # the headers that the store accepts
        self.aws_keys = {"AKID": (f"{SECRET}-key", None)}
        self.signing_key = new_key()  # of KMS and Key Vault
        self.realm = None  # with one, the registry accepts only the tokens from there
        self._numbers = count(1)

    @property
    def issuing(self):
        return [each for each in self.requests if not each.is_for_store]

    @property
    def served(self):
        return [each for each in self.requests if each.is_for_store and each.status == 200]

    @contextmanager
    def listening(self, tls=None, host="127.0.0.1"):
        """Gives the origin."""
        with _Listener((host, 0), _Handler) as listener:
            listener.cloud, port = self, listener.socket.getsockname()[1]
            if tls:
                listener.socket = tls.wrap_socket(listener.socket, server_side=True)
            with in_background(listener):
                yield f"{'https' if tls else 'http'}://{host}:{port}"

    def answer(self, request):
        request.signer = signer_of(request, self.aws_keys)
        self.requests.append(request)
        usual = self._store if request.is_for_store else self._issuer
        answer = self.intercept(request) or usual(request)
        request.status = answer[0]
        return answer

    def _store(self, request):
        authorization = request.headers.get("authorization")
        if self.realm:
            if authorization != f"Bearer {SECRET}-pull":
                return 401, {"WWW-Authenticate": f'Bearer realm="{self.realm}",service="r"'}, ""
        elif not (request.signer or authorization in self.authorizations):
            return 401, {}, ""
        config = {"mediaType": "application/vnd.oci.image.config.v1+json", "size": 2}
        if "/manifests/" not in request.path:
            return 200, {}, b"{}" if request.path.endswith(digest_of(b"{}")) else BUNDLE
        layer = {"mediaType": LAYER_TYPE, "digest": digest_of(BUNDLE), "size": len(BUNDLE)}
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "layers": [layer]}
        body = json.dumps(manifest | {"config": config | {"digest": digest_of(b"{}")}}).encode()
        return 200, {"Content-Type": MANIFEST_TYPE, "Docker-Content-Digest": digest_of(body)}, body

    def _issuer(self, request):
        path, headers = request.path, request.headers
        is_known = headers.get("authorization") in self.authorizations
        found = None
        if path == "/oauth2":
            found = self._grant()
        elif path == "/realm" and is_known:
            found = {"token": f"{SECRET}-pull"}
        elif headers.get("metadata-flavor") == "Google":
            found = self._identity_token() if "audience" in request.query else self._grant()
        elif path == "/azure" and ("metadata" in headers or "x-identity-header" in headers):
            times = {"expires_in": str(self.lifetime), "expires_on": str(self._expiry())}
            found = self._grant() | times | {"resource": request.query["resource"]}
        elif path.startswith("/vaults/") and is_known:
            signature = self._sign(from_base64url(json.loads(request.body)["value"]))
            halves = utils.decode_dss_signature(signature)
            found = {"value": base64url(b"".join(half.to_bytes(32) for half in halves))}
        else:
            found = self._aws(request)
        return (403, {}, "") if found is None else (200, {}, found)

    def _aws(self, request):
        path, headers = request.path, request.headers
        operation = headers.get("x-amz-target", "").partition(".")[2]
        action = request.form.get("Action")
        if (request.method, path) == ("PUT", "/latest/api/token"):
            return f"{SECRET}-imds"
        if path == "/container" or headers.get("x-aws-ec2-metadata-token") == f"{SECRET}-imds":
            return {"Code": "Success"} | self._aws_key("Token")
        if action == "AssumeRoleWithWebIdentity" or (action == "AssumeRole" and request.signer):
            fields = "".join(f"<{k}>{v}</{k}>" for k, v in self._aws_key("SessionToken").items())
            result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
            return f"<{action}Response>{result}</{action}Response>"
        if operation == "GetAuthorizationToken" and request.signer:
            token = self._token("Basic")
            return {
                "authorizationData": [{"authorizationToken": token, "expiresAt": self._expiry()}]
            }
        if operation == "Sign" and request.signer:
            signature = self._sign(b64decode(json.loads(request.body)["Message"]))
            return {"Signature": b64encode(signature).decode()}
        if path == "/token":  # of SSO
            return {"accessToken": f"{SECRET}-sso-renewed", "expiresIn": 3600}
        if path == "/federation/credentials":
            key = {
                name[0].lower() + name[1:]: v for name, v in self._aws_key("SessionToken").items()
            }
            return {"roleCredentials": key | {"expiration": self._expiry() * 1000}}
        return None

    def _expiry(self):
        return int(time.time()) + self.lifetime

    def _token(self, scheme="Bearer"):
        token = f"{SECRET}-token-{next(self._numbers)}"
        self.authorizations.add(f"{scheme} {token}")
        return token

    def _grant(self):
        return {"access_token": self._token(), "token_type": "bearer", "expires_in": self.lifetime}

    def _identity_token(self):
        parts = ({"alg": "RS256"}, {"exp": self._expiry(), "jti": next(self._numbers)})
        token = ".".join([*(base64url(json.dumps(each).encode()) for each in parts), SECRET])
        self.authorizations.add(f"Bearer {token}")
        return token

    def _aws_key(self, token_field):
        key_id = f"ASIA{next(self._numbers)}"
        secret, token = self.aws_keys[key_id] = f"{SECRET}-{key_id}", f"{SECRET}-session-{key_id}"
        expiry = f"{datetime.fromtimestamp(self._expiry(), UTC):%Y-%m-%dT%H:%M:%SZ}"
        key = {"AccessKeyId": key_id, "SecretAccessKey": secret, "Expiration": expiry}
        return key | {token_field: token}

    def _sign(self, digest):
        return self.signing_key.sign(digest, ec.ECDSA(utils.Prehashed(_DIGESTS[len(digest)])))
