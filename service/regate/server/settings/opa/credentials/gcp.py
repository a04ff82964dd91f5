"""`credentials.gcp_metadata`."""

from regate.net.credentials.gcp import ACCESS_TOKEN_PATH, ENDPOINT, IDENTITY_TOKEN_PATH, GcpMetadata
from regate.server.settings.entries import Entry
from regate.server.settings.opa.credentials.common import ignore, require_library, texts
from regate.server.settings.parsers import parse_http_url

_PATHS = ("access_token_path", "identity_token_path", "id_token_path")


def read_gcp_metadata(entry: Entry) -> GcpMetadata:
    fields = entry.fields(("audience", "scopes", "endpoint", *_PATHS))
    require_library(entry, "google.auth", "gcp")
    # OPA's manual has this key. Obeying it could sign in as another account than OPA does.
    ignore(fields, ["id_token_path"], "OPA reads only `identity_token_path`, and so does Regate")
    audience, scopes = fields.optional("audience", str), texts(fields, "scopes")
    if bool(audience) == bool(scopes):
        raise entry.fault("expected either `audience` or `scopes`")
    if audience:
        path = fields.optional("identity_token_path", str) or IDENTITY_TOKEN_PATH
    else:
        path = fields.optional("access_token_path", str) or ACCESS_TOKEN_PATH
    endpoint = fields.optional("endpoint", parse_http_url) or ENDPOINT
    url = f"{endpoint.rstrip('/')}/{path.lstrip('/')}"
    return GcpMetadata(url=url, audience=audience, scopes=scopes)
