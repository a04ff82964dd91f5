"""Policies of common shapes, with data and inputs of any size."""

from dataclasses import dataclass
from random import Random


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
    names = random.sample(sorted(roles), 3)
    inputs = [{"user": name, **random.choice(grants[roles[name][1]])} for name in names[:2]]
    inputs.append({"user": names[2], "action": "write", "resource": "payroll"})
    data = {"user_roles": roles, "role_grants": grants}
    return Workload(f"RBAC, {users:,} users", source, "data.rbac.allow", data, inputs)


def routes(rules):
    methods = ["GET", "POST", "PUT", "DELETE"]
    definitions = "".join(
        f"""
allow if {{
	input.method == "{methods[number % 4]}"
	input.path == "/api/service{number // 4}/items"
	"team{number % 50}" in input.groups
}}
"""
        for number in range(rules)
    )
    source = f"package routes\n\ndefault allow := false\n{definitions}"
    inputs = [
        {"method": methods[n % 4], "path": f"/api/service{n // 4}/items", "groups": ["all", team]}
        for n, team in [(7, "team7"), (rules - 1, f"team{(rules - 1) % 50}"), (rules // 2, "none")]
    ]
    return Workload(f"{rules:,} route rules", source, "data.routes.allow", {}, inputs)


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
    inputs = [
        {"review": {"namespace": "shop", "name": "new", "object": ingress(host)}}
        for host in ("web7.team3.example", "free.example")
    ]
    data = {"inventory": {"namespace": namespaces}}
    title = f"unique host, {ingresses:,} ingresses"
    return Workload(title, source, "data.hosts.violation", data, inputs)
