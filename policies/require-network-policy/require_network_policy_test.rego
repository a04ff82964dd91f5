package regate.require_network_policy_test

import data.regate.require_network_policy

template := {"metadata": {"labels": {"app": "shop", "tier": ""}}}

pod := object.union(template, {"apiVersion": "v1", "kind": "Pod"})

workload(version, kind, spec) := {"apiVersion": version, "kind": kind, "metadata": {"name": "w", "labels": {"app": "outer"}}, "spec": spec}

judged(review, namespace, selector) := found if {
	policies := {"NetworkPolicy": {"other": {"spec": {"podSelector": {"matchLabels": {"app": "outer"}}}}, "own": {"spec": {"podSelector": selector}}}}
	request := object.union({"operation": "CREATE", "namespace": "shop"}, review)
	found := require_network_policy.violation with input as {"review": request}
		with data.inventory as {"namespace": {namespace: {"networking.k8s.io/v1": policies}}}
}

nobody := {"matchLabels": {"app": "nobody"}}

expression(key, operator, values) := {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}

test_selector[name] if {
	some name, [denials, selector] in {
		"empty": [0, {}],
		"null": [0, null],
		"null parts": [0, {"matchLabels": null, "matchExpressions": null}],
		"labels": [0, {"matchLabels": {"app": "shop", "tier": ""}}],
		"one label too many": [1, {"matchLabels": {"app": "shop", "team": ""}}],
		"in": [0, expression("app", "In", ["a", "shop"])],
		"in, another value": [1, expression("app", "In", ["a"])],
		"in, no label": [1, expression("team", "In", [""])],
		"not in": [0, expression("app", "NotIn", ["a"])],
		"not in, listed": [1, expression("app", "NotIn", ["shop"])],
		"not in, no label": [0, expression("team", "NotIn", ["a"])],
		"exists": [0, expression("tier", "Exists", [])],
		"exists, no label": [1, expression("team", "Exists", [])],
		"does not exist": [0, expression("team", "DoesNotExist", [])],
		"does not exist, but does": [1, expression("tier", "DoesNotExist", [])],
		"unknown operator": [1, expression("app", "Equals", ["shop"])],
		"both parts must hold": [1, object.union({"matchLabels": {"app": "shop"}}, expression("team", "Exists", []))],
	}
	count(judged({"object": pod}, "shop", selector)) == denials
}

test_the_labels_of_the_pods_count[kind] if {
	some each in [
		pod,
		workload("v1", "ReplicationController", {"template": template}),
		workload("apps/v1", "DaemonSet", {"template": template}),
		workload("apps/v1", "Deployment", {"template": template}),
		workload("apps/v1", "ReplicaSet", {"template": template}),
		workload("apps/v1", "StatefulSet", {"template": template}),
		workload("batch/v1", "Job", {"template": template}),
		workload("batch/v1", "CronJob", {"jobTemplate": {"spec": {"template": template}}}),
	]
	kind := each.kind
	judged({"object": each}, "shop", {"matchLabels": {"app": "shop"}}) == set()
	count(judged({"object": each}, "shop", nobody)) == 1
}

test_a_policy_elsewhere_does_not_count if {
	{denial.msg | some denial in judged({"object": pod}, "bank", {})} == {concat(" ", [
		`no NetworkPolicy in namespace "shop" selects this pod.`,
		"Create one first, with a spec.podSelector that matches the labels app=shop, tier=",
	])}
}

test_a_pod_without_labels_is_judged[name] if {
	some name, metadata in {"none": {}, "null": {"labels": null}}
	bare := {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
	judged({"object": bare}, "shop", {}) == set()
	some denial in judged({"object": bare}, "shop", nobody)
	contains(denial.msg, "an empty spec.podSelector")
}

test_a_job_is_selected_by_its_name if {
	judged({"object": workload("batch/v1", "Job", {"template": {}})}, "shop", {"matchLabels": {"job-name": "w"}}) == set()
}

test_request[name] if {
	some name, [denials, review] in {
		"update": [1, {"operation": "UPDATE", "object": pod, "oldObject": pod}],
		"audit": [1, {"operation": "", "object": pod}],
		"delete": [0, {"operation": "DELETE", "object": pod}],
		"status": [0, {"operation": "UPDATE", "subResource": "status", "object": pod, "oldObject": pod}],
		"relabelled by status": [1, {"operation": "UPDATE", "subResource": "status", "object": pod, "oldObject": {}}],
		"another kind": [0, {"object": {"apiVersion": "v1", "kind": "Service"}}],
		"another group's Job": [0, {"object": workload("batch.volcano.sh/v1alpha1", "Job", {})}],
	}
	count(judged(review, "shop", nobody)) == denials
}

changed(version, kind, old, new) := judged(
	{
		"operation": "UPDATE",
		"oldObject": workload(version, kind, object.union({"template": template}, old)),
		"object": workload(version, kind, object.union({"template": template}, new)),
	},
	"shop", nobody,
)

test_scaling[kind][name] if {
	some kind, version in {"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "ReplicationController": "v1", "StatefulSet": "apps/v1"}
	some name, [denials, old, new] in {
		"down": [0, {"replicas": 3}, {"replicas": 2}],
		"down from the default": [0, {}, {"replicas": 0}],
		"up": [1, {"replicas": 2}, {"replicas": 3}],
		"up to the default": [1, {"replicas": 0}, {}],
		"null": [1, {"replicas": 0}, {"replicas": null}],
		"down, with other pods": [1, {"replicas": 3}, {"replicas": 2, "template": {"spec": {"hostPID": true}}}],
	}
	count(changed(version, kind, old, new)) == denials
}

test_suspending[name] if {
	some name, [denials, kind, old, new] in {
		"a job": [0, "Job", {"suspend": false}, {"suspend": true}],
		"a cron job": [0, "CronJob", {}, {"suspend": true}],
		"fewer at once": [0, "Job", {"parallelism": 2}, {"parallelism": 0}],
		"resumed": [1, "CronJob", {"suspend": true}, {}],
		"resumed with fewer": [1, "Job", {"suspend": true, "parallelism": 2}, {"parallelism": 1}],
	}
	count(changed("batch/v1", kind, old, new)) == denials
}

test_only_a_replica_set_can_be_annotated[kind] if {
	some kind, denials in {"ReplicaSet": 0, "Deployment": 1}
	old := workload("apps/v1", kind, {"template": template})
	new := object.union(old, {"metadata": {"annotations": {"deployment.kubernetes.io/desired-replicas": "0"}}})
	count(judged({"operation": "UPDATE", "oldObject": old, "object": new}, "shop", nobody)) == denials
}
