"""A policy is warned of each variable that it reads and is not shown."""

import re

import pytest

from regate import Policy, make_host

SEND = 'http.send({"method": "get", "url": %s, "tls_ca_cert_env_variable": "CA"})'


def withheld(rules, *allowed):
    modules = {"p.rego": f"package p\n{rules}", "lib.rego": "package lib\nenv := opa.runtime().env"}
    policy = Policy.compile(modules, host=make_host(allowed_env=allowed))
    messages = [each.message for each in policy.warnings(traps=False)]
    return [found[1] if (found := re.search(r"(\w+) is withheld", m)) else "any" for m in messages]


@pytest.mark.parametrize(
    ("rules", "want"),
    [
        ("r := 1", []),
        ("r := opa.runtime().version", []),
        ('r := opa.runtime()["env"]["A"]', ["A"]),
        ("r if not opa.runtime().env.A", ["A"]),
        ("r if { all := opa.runtime(); env := all.env; env.A == env.B; env.A }", ["A", "B"]),
        ("r if { opa.runtime(all); all.env.A }", ["A"]),
        ("import data.lib\nr := lib.env.A", ["A"]),
        ("all := opa.runtime()\nr := [x | x := all.env.A]", ["A"]),
        ('r := object.get(opa.runtime().env, "A", opa.runtime().env.B)', ["A", "B"]),
        ('r := object.get(opa.runtime(), ["env", "A"], "")', ["A"]),
        ('r := object.get(object.get(opa.runtime(), "env", {}), "A", "")', ["A"]),
        ('get(name) := opa.runtime().env[name]\nr := [get("A"), get("B")]', ["A", "B"]),
        ("r := " + SEND % '"https://a"', ["CA"]),
        ("r := " + SEND % "input.url", ["CA"]),
        ("r := opa.runtime().env[input.name]", ["any"]),
        ("get(name) := opa.runtime().env[name]\nr := get(input.name)", ["any"]),
        ("r := count(opa.runtime().env)", ["any"]),
        ("r := data.lib", ["any"]),
        ("r := [opa.runtime()]", ["any"]),
    ],
)
def test_reads(rules, want):
    assert sorted(withheld(rules)) == want


def test_a_variable_that_is_allowed_is_not_named_even_if_it_is_unset(monkeypatch):
    monkeypatch.delenv("A", raising=False)
    assert withheld("r := [opa.runtime().env.A, opa.runtime().env.B]", "A") == ["B"]
