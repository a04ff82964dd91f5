"""Policies of common shapes, with data of any size, and many different inputs."""

import json
from dataclasses import dataclass
from random import Random

INPUTS = 1_000
# How a rule tests the path of a service, and a path that passes.
ROUTE_STYLES = {
    "route": ('input.path == "/api/{service}/items"', "/api/{service}/items"),
    "array route": ('input.path = ["api", "{service}", _]', ["api", "{service}", "items"]),
    "prefix route": ('startswith(input.path, "/api/{service}/")', "/api/{service}/items"),
    "glob route": (
        'glob.match("/api/*/{service}/*", ["/"], input.path)',
        "/api/v1/{service}/items",
    ),
}


@dataclass(frozen=True)
class Workload:
    title: str
    source: str
    query: str
    data: dict
    inputs: list

    @property
    def modules(self):
        return {"policy.rego": self.source}


def rbac(users):
    source = """package rbac

default allow := false

allow if {
	some role in data.user_roles[input.user]
	some grant in data.role_grants[role]
	grant.action == input.action
	grant.resource == input.resource
}
"""
    random = Random(users)
    actions = ["read", "write", "delete", "list"]
    grants = {
        f"role{number}": [
            {"action": random.choice(actions), "resource": f"resource{random.randrange(200)}"}
            for _ in range(10)
        ]
        for number in range(100)
    }
    roles = {f"user{number}": random.sample(sorted(grants), 3) for number in range(users)}
    inputs = []  # every other one asks for what one of the user's own roles grants
    for user in random.sample(sorted(roles), INPUTS):
        role = random.choice(sorted(grants) if len(inputs) % 2 else roles[user])
        inputs.append({"user": user, **random.choice(grants[role])})
    data = {"user_roles": roles, "role_grants": grants}
    return Workload(f"RBAC, {users:,} users", source, "data.rbac.allow", data, inputs)


def routes(rules, style="route"):
    """Of every three inputs, the last is denied."""
    methods, (test, path) = ["GET", "POST", "PUT", "DELETE"], ROUTE_STYLES[style]
    definitions = "".join(
        f"""
allow if {{
	input.method == "{methods[number % 4]}"
	{test.format(service=f"service{number // 4}")}
	"team{number % 50}" in input.groups
}}
"""
        for number in range(rules)
    )
    source = f"package routes\n\ndefault allow := false\n{definitions}"
    inputs = [
        {
            "method": methods[number % 4],
            "path": json.loads(json.dumps(path).format(service=f"service{number // 4}")),
            "groups": ["all", "none" if turn % 3 == 2 else f"team{number % 50}"],
        }
        for turn, number in enumerate(Random(rules).sample(range(rules), INPUTS))
    ]
    return Workload(f"{rules:,} {style} rules", source, "data.routes.allow", {}, inputs)


def group_by(items):
    source = """package groups

sizes := {team: count(names) |
	team := input.items[_].team
	names := [name | some i; input.items[i].team == team; name := input.items[i].name]
}
"""
    random = Random(items)
    inputs = [
        {"items": [{"name": f"n{n}", "team": f"t{random.randrange(teams)}"} for n in range(items)]}
        for teams in (100, items // 10)
    ]
    return Workload(f"group-by, {items:,} items", source, "data.groups.sizes", {}, inputs)


def unique_host(ingresses):
    source = """package hosts

violation contains message if {
	some rule in input.review.object.spec.rules
	other := data.inventory.namespace[namespace][version].Ingress[name]
	startswith(version, "networking.k8s.io/")
	other.spec.rules[_].host == rule.host
	[namespace, name] != [input.review.namespace, input.review.name]
	message := sprintf("%s is taken by %s/%s", [rule.host, namespace, name])
}
"""

    def ingress(host):
        return {"kind": "Ingress", "spec": {"rules": [{"host": host, "http": {"paths": []}}]}}

    namespaces = {
        f"team{team}": {
            "networking.k8s.io/v1": {
                "Ingress": {f"web{n}": ingress(f"web{n}.team{team}.example") for n in range(50)}
            }
        }
        for team in range(ingresses // 50)
    }
    random = Random(ingresses)
    hosts = [  # every other one is taken
        f"{'app' if turn % 2 else 'web'}{random.randrange(50)}.{team}.example"
        for turn, team in enumerate(random.choices(list(namespaces), k=INPUTS))
    ]
    inputs = [{"review": {"namespace": "shop", "name": "new", "object": ingress(h)}} for h in hosts]
    data = {"inventory": {"namespace": namespaces}}
    title = f"unique host, {ingresses:,} ingresses"
    return Workload(title, source, "data.hosts.violation", data, inputs)
