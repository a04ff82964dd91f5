"""Database filters from one core to 16 connections, beside OPA's `/v1/compile/PATH`.

The requests go through 1,000 users of a multi-tenant application. Each server's filter for every
user is checked first. They name the unknowns and the mask rule, since OPA otherwise compiles the
whole policy again for each request, to read its annotations. The last line leaves them out.
"""

import random
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import servers
from benchmarks.load import compare_latency, compare_rates, post
from benchmarks.report import require_agreement
from benchmarks.suites.server import CONNECTIONS
from tests.support.server import write_bundle

URL = "/v1/compile/docs/visible"
SQL = "application/vnd.opa.sql.postgresql+json"
UCAST = "application/vnd.opa.ucast.prisma+json"
USERS = 1000

POLICY = """package docs

user := data.users[input.user]

# METADATA
# scope: document
# compile:
#   unknowns: [input.docs]
#   mask_rule: masks
visible if {
	input.docs.tenant == user.tenant
	readable
}

readable if "admin" in user.roles

readable if input.docs.owner == input.user

readable if {
	input.docs.status == "published"
	input.docs.classification in data.clearances[user.clearance]
}

readable if {
	some team in user.teams
	input.docs.team == team
	input.docs.status != "draft"
}

masks.docs.cost.replace.value := null if not "admin" in user.roles
"""


def run(quick):
    data = _data()
    bare = [{"input": {"user": name}} for name in data["users"]]
    named = [each | {"unknowns": ["input.docs"], "options": {"maskRule": "masks"}} for each in bare]
    loads = {
        "SQL": (named, SQL),
        "UCAST": (named, UCAST),
        "SQL, by the rule's annotations": (bare, SQL),
    }
    rounds = defaultdict(list)
    with TemporaryDirectory() as folder:
        bundle = write_bundle(Path(folder), {"docs.rego": POLICY, "data.json": data})
        with servers.regate(bundle) as regate, servers.opa(bundle) as opa:
            _check(regate, opa, named)
            for _ in range(1 if quick else 6):
                for work, (bodies, accept) in loads.items():
                    for server in (regate, opa):
                        options = {"connections": CONNECTIONS, "seconds": 1, "accept": accept}
                        rounds[work, server].append(post(server, URL, bodies, **options))
    for work in loads:
        yield compare_rates(work, rounds[work, regate], rounds[work, opa])
    yield compare_latency("SQL", rounds["SQL", regate], rounds["SQL", opa])


def _data():
    chance, levels = random.Random(1), ["public", "internal", "secret"]
    users = {
        f"user-{number}": {
            "tenant": f"tenant-{number % 50}",
            "roles": ["admin" if chance.random() < 0.1 else "member"],
            "teams": [f"team-{each}" for each in chance.sample(range(20), chance.randint(0, 3))],
            "clearance": chance.choice(levels),
        }
        for number in range(USERS)
    }
    return {"users": users, "clearances": {name: levels[: n + 1] for n, name in enumerate(levels)}}


def _check(regate, opa, bodies):
    """OPA repeats a shared condition in each alternative, so both are multiplied out."""
    answers = (server.post(URL, bodies, UCAST) for server in (regate, opa))
    for ours, theirs in zip(*answers, strict=True):
        ours, theirs = ours["result"], theirs["result"]
        require_agreement(URL, ours.get("masks"), theirs.get("masks"))
        require_agreement(URL, _alternatives(ours["query"]), _alternatives(theirs["query"]))


def _alternatives(node):
    """Sets of tests, without any that holds only where another does."""
    if node["operator"] == "or":
        found = set().union(*map(_alternatives, node["value"]))
    elif node["operator"] == "and":
        found = {frozenset()}
        for part in map(_alternatives, node["value"]):
            found = {one | other for one in found for other in part}
    else:
        found = {frozenset([(node["field"], node["operator"], str(node["value"]))])}
    return {each for each in found if not any(other < each for other in found)}
