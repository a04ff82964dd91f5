"""Explaining gives the result that deciding gives, and fits a screen."""

import json

import pytest

from regate import UNDEFINED, Policy, RegoError
from regate.rego.analysis.tree import Kind
from tests.differential.programs import generate
from tests.support.corpora import comparable, read_corpus

GROUPS = read_corpus("gatekeeper.jsonl.gz") + read_corpus("edge-cases.jsonl")


def decided(policy, path, input):
    try:
        return comparable(policy.evaluate(path, input))
    except RegoError as error:
        return ("error", error.code)


def explained(policy, path, input):
    try:
        explanation = policy.explain(path, input)
    except RegoError as error:
        return ("error", error.code)
    lines = explanation.text().split("\n")
    assert len(lines) <= 23
    assert max(map(len, lines)) <= 100
    assert "Not explained" not in json.dumps(explanation.as_json())
    return comparable(explanation.result)


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group["name"])
def test_gives_opas_answer(group):
    policy = Policy.compile(group["modules"], group["data"], group["rego_version"])
    for case in group["cases"]:
        got = explained(policy, case["query"], case.get("input", UNDEFINED))
        assert got == comparable(case.get("want", UNDEFINED)), case["name"]


def test_every_rule_of_the_conformance_corpus():
    compared = 0
    for case in read_corpus("opa-conformance.jsonl.gz"):
        modules = {f"{index}.rego": text for index, text in enumerate(case.get("modules", []))}
        try:
            policy = Policy.compile(modules, case.get("data"), 1)
        except RegoError:
            continue
        for node in policy.analysis.tree.root.rule_nodes():
            if node.kind is Kind.FUNCTION:  # no decision, which `explain` says in words
                continue
            question = policy, node.name, case.get("input", UNDEFINED)
            assert explained(*question) == decided(*question), case["note"]
            compared += 1
    assert compared > 4000


@pytest.mark.parametrize("number", range(30))
def test_random_programs(number):
    program = generate(0, number)
    try:
        # Without the optimiser, whose indexes may skip a body that has a conflict.
        policy = Policy.compile(program.sources(), program.data, 1, optimize=False)
    except RegoError:
        return
    for path in program.paths:
        for input in program.inputs:
            assert explained(policy, path, input) == decided(policy, path, input)
