"""`credentials.s3_signing`, and the KMS key of `credentials.oauth2`."""

from regate.net.credentials.aws.ecr import EcrLogin
from regate.net.credentials.aws.kms import ALGORITHMS, KmsKey
from regate.net.credentials.aws.signing import AwsSignature
from regate.server.settings.entries import Entry
from regate.server.settings.opa.credentials.aws_sources import (
    is_version_4a,
    read_sources,
    signing_fields,
    warn_of_version_4a,
)
from regate.server.settings.opa.credentials.common import exactly_one_of, require_library
from regate.server.settings.parsers import one_of


def read_s3_signing(entry: Entry, *, is_registry: bool) -> AwsSignature | EcrLogin:
    fields = signing_fields(entry)
    service = fields.optional("service", str.lower) or ("ecr" if is_registry else "s3")
    if is_registry != (service == "ecr"):
        raise fields["service"].fault("must be `ecr` if the type is `oci`, and only then")
    if is_registry:
        warn_of_version_4a(fields, "ECR")
        return EcrLogin(sources=read_sources(fields))
    if is_multi_region := is_version_4a(fields):
        require_library(fields["signature_version"], "awscrt", "aws")
    sources = read_sources(fields)
    return AwsSignature(sources=sources, service=service, is_multi_region=is_multi_region)


def read_kms_key(entry: Entry, signing_entry: Entry) -> KmsKey:
    fields, signing = entry.fields(("name", "algorithm")), signing_fields(signing_entry)
    signing.optional("service", one_of(["kms"]))
    warn_of_version_4a(signing, "KMS")
    return KmsKey(
        key_id=fields.required("name").text(),
        kms_algorithm=fields.required("algorithm").parse(exactly_one_of(ALGORITHMS)),
        sources=read_sources(signing),
    )
