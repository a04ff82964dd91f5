import json
import shlex

import pytest

from tests.support.commands import run_regate


@pytest.mark.parametrize(
    ("line", "status", "told"),
    [
        ("-d policy -i ada.json authz/allow", 0, "policy/authz.rego:3: allow holds"),
        ("-d policy -i bob.yaml data.authz.allow", 0, 'input.user is "bob"'),
        ("-b bundle -I b/over", 0, "input.n is 2; data.limits.max is 3"),
        ("-d packed.tar.gz t/x --full", 0, "x is 7"),
        ("-d policy -i bob.yaml authz/clash", 2, "authz.rego:6 gives 2"),
        ("-d policy -i cut.json authz/allow", 2, "cut.json"),
        ("-d broken.rego broken/p", 2, "broken.rego:2"),
        ("-d missing authz/allow", 2, "missing"),
        ("-d policy 'data.authz[x]'", 2, "is not a decision path"),
        ("authz/allow", 2, "name the policy"),
        ("-d policy -I -i ada.json authz/allow", 2, "not both"),
    ],
)
def test_explains_or_refuses(line, status, told):
    outcome = run_regate("explain", *shlex.split(line), stdin='{"n": 2}')
    assert outcome.status == status
    assert told in (outcome.stderr if status else outcome.stdout)


def test_json():
    outcome = run_regate("explain", "-b", "bundle", "-I", "-f", "json", "b/over", stdin='{"N": 9}')
    report = json.loads(outcome.stdout)
    assert "result" not in report
    assert report["causes"][0]["text"] == "input.n is undefined; there is input.N"
