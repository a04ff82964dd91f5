"""The hosts that a cluster's policy reaches, for `--allow-host`."""

import re
from collections.abc import Iterator, Sequence

from regate.admission import AdmissionPolicy
from regate.admission.model.templates import Template
from regate.admission.review.loading import NETWORK_BUILTINS
from regate.controller.migration.findings import Findings
from regate.rego.syntax.nodes import Call, Constant, ObjectTerm
from regate.rego.syntax.tree import walk
from regate.rego.values.json_codec import encode_json

_HOST = re.compile(r"""https?://(?:[^/@\s"]*@)?([-.\w]+|\[[:.\da-f]+\])(?=[:/?#"]|$)""", re.I)


def allowed_hosts(policy: AdmissionPolicy, given: Sequence[str], found: Findings) -> list[str]:
    """A request to any other host would be undefined, and so would probably deny nothing."""
    hosts = set(given)
    for template in policy.templates.values():
        targets = list(_targets(template))
        hosts.update(filter(None, targets))
        if None in targets:
            guessed = sorted({host for text in _texts(policy, template) for host in _hosts(text)})
            hosts.update(guessed)
            subject = f"{template.kind} computes the addresses that it calls"
            if given:
                found.unchecked.append(f"{subject}: each must be in controller.allowHosts")
            else:
                found.unjudged.append(
                    f"{subject}, and would reach only {', '.join(guessed) or 'none'}: "
                    "confirm its hosts with --allow-host"
                )
    if hosts:  # the list then binds Providers too
        hosts.update(x for each in policy.providers.by_name.values() for x in _hosts(each.url))
    return sorted(hosts)


def _targets(template: Template) -> Iterator[str | None]:
    """The host of each call to the network, or None where it is not written out."""
    for node in _nodes(template):
        if isinstance(node, Call) and ".".join(node.name) in NETWORK_BUILTINS:
            match node.args[0]:
                case Constant(value=str(name)):
                    yield name
                case ObjectTerm(entries=entries):
                    urls = (x for key, x in entries if getattr(key, "value", None) == "url")
                    url = next(urls, None)
                    yield next(_hosts(str(url.value)), None) if isinstance(url, Constant) else None
                case _:
                    yield None


def _texts(policy: AdmissionPolicy, template: Template) -> Iterator[str]:
    yield from (str(node.value) for node in _nodes(template) if isinstance(node, Constant))
    for constraint in policy.constraints:
        if constraint.template is template:
            yield encode_json(constraint.parameters).decode()


def _nodes(template: Template) -> Iterator[object]:
    if template.rules and template.rules.may_wait:
        for module in template.rules.policy.setup.modules:
            yield from walk(module.rules)


def _hosts(text: str) -> Iterator[str]:
    return (each.strip("[]").lower() for each in _HOST.findall(text))
