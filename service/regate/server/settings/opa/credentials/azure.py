"""`credentials.azure_managed_identity`, and the Key Vault key of `credentials.oauth2`."""

import re
from dataclasses import replace
from os import environ

from regate.net.credentials.azure import key_vault
from regate.net.credentials.azure.identity import ENDPOINT, STORAGE, ManagedIdentity
from regate.server.settings.entries import Entry
from regate.server.settings.opa.credentials.common import exactly_one_of, require_library
from regate.server.settings.parsers import one_of, parse_http_url

_SELECTORS = ("object_id", "client_id", "mi_res_id")


def read_managed_identity(entry: Entry) -> ManagedIdentity:
    fields = entry.fields(
        ("endpoint", "api_version", "resource", "use_app_service_msi", *_SELECTORS)
    )
    require_library(entry, "azure.identity", "azure")
    endpoint = fields.optional("endpoint", parse_http_url)
    is_app_service = fields.is_on("use_app_service_msi")
    if not endpoint and (endpoint := environ.get("IDENTITY_ENDPOINT")):
        is_app_service = True
    usual_version = "2019-08-01" if is_app_service else "2018-02-01"
    return ManagedIdentity(
        endpoint=endpoint or ENDPOINT,
        api_version=fields.optional("api_version", str) or usual_version,
        resource=fields.optional("resource", str) or STORAGE,
        selectors=tuple((key, fields[key].text()) for key in _SELECTORS if key in fields),
        is_app_service=is_app_service,
    )


def read_vault_key(entry: Entry, signing_entry: Entry) -> key_vault.VaultKey:
    fields = entry.fields(("vault", "key", "key_version", "key_algorithm", "api_version"))
    signing = signing_entry.fields(("service", "azure_managed_identity"))
    signing.optional("service", one_of(["keyvault"]))
    identity = read_managed_identity(signing.required("azure_managed_identity"))
    vault = key_vault.VAULT_URL.format(name=fields.required("vault").parse(_name))
    key, version = fields.required("key").parse(_name), fields.optional("key_version", _name)
    return key_vault.VaultKey(
        url="/".join(filter(None, [vault, "keys", key, version])),
        algorithm=fields.required("key_algorithm").parse(exactly_one_of(key_vault.ALGORITHMS)),
        api_version=fields.optional("api_version", str) or "7.4",
        identity=replace(identity, resource=vault),  # as in OPA, whatever `resource` says
    )


def _name(text: str) -> str:
    """It becomes part of the URL that the token goes to."""
    if not re.fullmatch(r"[A-Za-z0-9-]+", text):
        raise ValueError("expected a name of letters, digits and hyphens")
    return text
