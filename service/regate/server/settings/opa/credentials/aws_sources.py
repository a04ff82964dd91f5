"""The keys such as `environment_credentials`, which say where AWS's access keys come from."""

from collections.abc import Callable
from os import environ
from os.path import expanduser

from regate.net.credentials.aws.keys import Source
from regate.net.credentials.aws.metadata import INSTANCE_ENDPOINT, Container, Instance
from regate.net.credentials.aws.roles import AssumeRole, Role, WebIdentity
from regate.net.credentials.aws.sso import Sso
from regate.net.credentials.aws.static import Environment, Profile
from regate.server.settings.entries import Entry, Fields
from regate.server.settings.opa.credentials.common import (
    chosen,
    given_or_variable,
    ignore,
    require_library,
)
from regate.server.settings.parsers import one_of

_ROLE_KEYS = ("aws_region", "iam_role_arn", "session_name", "aws_domain")
_WEB_IDENTITY_VARIABLES = {
    "iam_role_arn": "AWS_ROLE_ARN",
    "web_identity_token_file": "AWS_WEB_IDENTITY_TOKEN_FILE",
}
# Those that can assume a role. As in OPA, only the first that is given is used.
_ROLE_SOURCES = (Environment.name, Profile.name, WebIdentity.name, Instance.name)


def signing_fields(entry: Entry) -> Fields:
    """Of `s3_signing`, or of an `aws_signing`."""
    fields = entry.fields(("service", "signature_version", *_READERS))
    require_library(entry, "botocore", "aws")
    return fields


def is_version_4a(fields: Fields) -> bool:
    return fields.optional("signature_version", one_of(["4", "4a"])) == "4a"


def warn_of_version_4a(fields: Fields, service: str) -> None:
    if is_version_4a(fields):
        ignore(fields, ["signature_version"], f"requests to {service} are signed with version 4")


def read_sources(fields: Fields) -> tuple[Source, ...]:
    """In the order in which OPA tries them."""
    if not (names := chosen(fields, _READERS)):
        raise fields.parent.fault(f"expected one of {', '.join(_READERS)}")
    return tuple(_READERS[name](fields[name]) for name in names)


def _environment(entry: Entry) -> Source:
    # OPA ignores any key here, and an example in its manual has one.
    children = Fields(entry, entry.children())
    ignore(children, children, "the key and the region come from the environment")
    return Environment(
        key_id=environ.get("AWS_ACCESS_KEY_ID", ""), region=environ.get("AWS_REGION", "")
    )


def _profile(entry: Entry) -> Source:
    fields = entry.fields(("path", "profile", "aws_region"))
    path = given_or_variable(fields, "path", "AWS_SHARED_CREDENTIALS_FILE")
    return Profile(
        path=path or expanduser("~/.aws/credentials"),
        profile=given_or_variable(fields, "profile", "AWS_PROFILE") or "default",
        region=given_or_variable(fields, "aws_region", "AWS_REGION"),
    )


def _sso(entry: Entry) -> Source:
    fields = entry.fields(("path", "profile", "cache_path", "aws_region"))
    return Sso(
        path=given_or_variable(fields, "path", "AWS_CONFIG_FILE") or expanduser("~/.aws/config"),
        profile=given_or_variable(fields, "profile", "AWS_PROFILE") or "default",
        cache_folder=fields.optional("cache_path", str) or expanduser("~/.aws/sso/cache"),
        region=fields.optional("aws_region", str) or "",
    )


def _metadata(entry: Entry) -> Source:
    fields = entry.fields(("aws_region", "iam_role"))
    region = _required(fields, "aws_region", "AWS_REGION")
    if not (role := fields.optional("iam_role", str)):
        return Container(region=region)
    endpoint = environ.get("AWS_EC2_METADATA_SERVICE_ENDPOINT") or INSTANCE_ENDPOINT
    return Instance(region=region, role=role, endpoint=endpoint)


def _web_identity(entry: Entry, *, is_for_role: bool = False) -> Source:
    fields = entry.fields((*_ROLE_KEYS, *_WEB_IDENTITY_VARIABLES))
    if not is_for_role:  # OPA reads these two keys only below `assume_role_credentials`
        for key, variable in _WEB_IDENTITY_VARIABLES.items():
            ignore(fields, [key], f"as in OPA, {variable} gives it")
            fields.pop(key, None)
            if not environ.get(variable):
                raise entry.fault(f"the variable {variable} is not set")
    region = _required(fields, "aws_region", "AWS_REGION")
    token_file = _required(fields, "web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE")
    return WebIdentity(region=region, role=_role(fields, region), token_file=token_file)


def _assume_role(entry: Entry) -> Source:
    fields = entry.fields((*_ROLE_KEYS, "aws_signing"))
    signing = fields.required("aws_signing").fields(
        ("service", "signature_version", *_ROLE_SOURCES)
    )
    warn_of_version_4a(signing, "STS")
    if not (names := chosen(signing, _ROLE_SOURCES)):
        raise signing.parent.fault(f"expected one of {', '.join(_ROLE_SOURCES)}")
    first, *others = names
    ignore(signing, others, f"the role is assumed with `{first}`")
    if first == WebIdentity.name:
        source = _web_identity(signing[first], is_for_role=True)
    else:
        source = _READERS[first](signing[first])
    region = _required(fields, "aws_region", "AWS_REGION")
    return AssumeRole(region=region, role=_role(fields, region), source=source)


def _role(fields: Fields, region: str) -> Role:
    domain = given_or_variable(fields, "aws_domain", "AWS_DOMAIN")
    return Role(
        arn=_required(fields, "iam_role_arn", "AWS_ROLE_ARN"),
        # OPA's default, which a role's trust policy may insist on.
        session_name=fields.optional("session_name", str) or "open-policy-agent",
        sts_url=f"https://sts.{region}.{domain}".lower() if domain else None,
    )


def _required(fields: Fields, key: str, variable: str) -> str:
    if not (text := given_or_variable(fields, key, variable)):
        raise fields.parent.fault(f"`{key}` is missing, and {variable} is not set")
    return text


_READERS: dict[str, Callable[[Entry], Source]] = {
    Environment.name: _environment,
    AssumeRole.name: _assume_role,
    WebIdentity.name: _web_identity,
    Profile.name: _profile,
    Instance.name: _metadata,
    Sso.name: _sso,
}
