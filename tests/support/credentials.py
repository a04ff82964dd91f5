"""A configuration of each kind of credentials, with every endpoint on the mock cloud.

The variables and files that they name come from the fixtures of tests/net/credentials.
"""

import json
from pathlib import Path

from regate.bundles.remote.download import Downloader, Remote
from regate.cli.serve import SETTINGS
from regate.server.settings.config import read_config
from regate.server.settings.documents import read_document
from tests.support.certificates import new_key, private_pem
from tests.support.cloud import SECRET

KEY = new_key()
KEYS = {"client": {"algorithm": "ES256", "private_key": private_pem(KEY)}}
ENVIRONMENT = {"environment_credentials": {}}
AZURE = {"endpoint": "${CLOUD}/azure"}


def oauth2(**fields):
    return {"oauth2": {"token_url": "${CLOUD_TLS}/oauth2", "client_id": "app", **fields}}


def s3(**fields):
    return {"s3_signing": fields}


def gcp(**fields):
    return {"gcp_metadata": {"endpoint": "${CLOUD}", **fields}}


def azure(**fields):
    return {"azure_managed_identity": AZURE | fields}


def kms(algorithm="ECDSA_SHA_256"):
    key = {"name": "alias/app", "algorithm": algorithm}
    return oauth2(aws_kms=key, aws_signing={"service": "kms", **ENVIRONMENT})


def key_vault(**fields):
    key = {"vault": "safe", "key": "app", "key_algorithm": "ES256", **fields}
    return oauth2(azure_keyvault=key, azure_signing={"service": "keyvault", **azure()})


def assume_role(**signing):
    return s3(
        assume_role_credentials={"iam_role_arn": "arn:aws:iam::2:role/b", "aws_signing": signing}
    )


# Those that fetch something, which then expires.
EXPIRING = {
    "client secret": oauth2(client_secret=f"{SECRET}-client"),
    "client assertion": oauth2(client_assertion=f"{SECRET}-assertion"),
    "assertion file": oauth2(client_assertion_path="token"),
    "signed assertion": oauth2(signing_key="client"),
    "jwt bearer": oauth2(signing_key="client", grant_type="jwt_bearer"),
    "kms": kms(),
    "key vault": key_vault(),
    "instance": s3(metadata_credentials={"iam_role": "reader"}),
    "container": s3(metadata_credentials={}),
    "web identity": s3(web_identity_credentials={}),
    "assume role": assume_role(**ENVIRONMENT),
    "sso": s3(sso_credentials={}),
    "gcp access": gcp(scopes=["read"]),
    "gcp identity": gcp(audience="store"),
    "azure": azure(),
}
KINDS = EXPIRING | {
    "environment": s3(**ENVIRONMENT),
    "profile": s3(profile_credentials={}),
    "version 4a": s3(signature_version="4a", **ENVIRONMENT),
}


def write_config(credentials, service=(), resource="bundle.tar.gz", **sections):
    """Of the bundle `b` on the service `s`. Gives the file's name."""
    service = {"url": "${CLOUD}/store", "credentials": credentials, **dict(service)}
    bundles = {"b": {"service": "s", "resource": resource}}
    config = {"services": {"s": service}, "bundles": bundles, "keys": KEYS, **sections}
    Path("config.json").write_text(json.dumps(config))
    return "config.json"


def config_of(*arguments, **sections):
    return read_config(read_document(write_config(*arguments, **sections)), SETTINGS)


def remote_of(*arguments, **sections):
    [bundle] = config_of(*arguments, **sections).bundles
    return Remote(url=bundle.location, service=bundle.service)


def download(remote):
    return Downloader(remote).fetch("")[0]


REGISTRY = {"service": {"url": "${CLOUD}", "type": "oci"}, "resource": "registry/team/policy:1"}
