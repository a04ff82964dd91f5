"""The Gatekeeper library's templates, each with its first sample constraint, as bundles."""

import json
import re
from dataclasses import dataclass, replace

import yaml

from tests.support.library import library_root


@dataclass(frozen=True)
class Sample:
    name: str
    template: str  # as the library has it
    constraint: dict  # with no `match`, so that it judges every request
    kinds: list  # from the `match` that it had

    def with_rule(self, rule):
        """The rule goes before the template's first `violation`."""
        first = re.compile(r"^( +)(?=violation\[)", re.MULTILINE)
        return replace(self, template=first.sub(rf"\1{rule}\n\1", self.template, count=1))

    def copy(self, number):
        """The same rules under another kind."""
        kind, name = self.constraint["kind"], f"{self.name}-{number}"
        template = re.sub(rf"\b{kind}\b", rf"\g<0>{number}", self.template, flags=re.IGNORECASE)
        constraint = {**self.constraint, "kind": f"{kind}{number}", "metadata": {"name": name}}
        return Sample(name, template, constraint, self.kinds)


def samples():
    found = []
    for file in sorted(library_root().rglob("template.yaml")):
        suite = yaml.safe_load(file.with_name("suite.yaml").read_text())
        constraint = yaml.safe_load((file.parent / suite["tests"][0]["constraint"]).read_text())
        spec = constraint.get("spec") or {}
        parameters, kinds = spec.get("parameters") or {}, spec.get("match", {}).get("kinds", [])
        name = file.parent.name
        constraint |= {"metadata": {"name": name}, "spec": {"parameters": parameters}}
        found.append(Sample(name, file.read_text(), constraint, kinds))
    return found


def regate_files(samples):
    templates = {f"templates/{each.name}.yaml": each.template for each in samples}
    return templates | {f"constraints/{each.name}.yaml": each.constraint for each in samples}


def opa_files(samples):
    """Rego v0, in which `data.admit.denials` judges an AdmissionReview by every constraint.

    As in Gatekeeper, each template has a namespace of its own, and gets its input by `with`.
    """
    files, denials = {}, ["package admit"]
    for number, sample in enumerate(samples):
        source, space = _source(yaml.safe_load(sample.template)), f"t{number}"
        for index, text in enumerate([source["rego"], *source.get("libs", ())]):
            text = re.sub(r"^package ", f"package {space}.", text, flags=re.MULTILINE)
            files[f"{space}/{index}.rego"] = text.replace("data.lib.", f"data.{space}.lib.")
        package = re.search(r"^package (\S+)", source["rego"], re.MULTILINE)[1]
        parameters = json.dumps(sample.constraint["spec"]["parameters"])
        denials.append(f"""
denials[["{sample.name}", found.msg]] {{
    given := {{"review": input.request, "parameters": {parameters}}}
    data.{space}.{package}.violation[found] with input as given
}}""")
    return files | {"admit.rego": "\n".join(denials)}


def _source(template):
    [target] = template["spec"]["targets"]
    code = (each["source"] for each in target.get("code", ()) if each["engine"] == "Rego")
    return next(code, target)
