package regate.pod_security

host_pod := with_spec({"hostPID": true})

settings := {
	"defaults": {"enforce": "baseline", "warn": "baseline", "audit": "baseline"},
	"exemptions": {"usernames": ["ada"], "groups": ["ops"], "namespaces": ["system"], "runtimeClasses": ["kata"]},
}

creation := {"kind": {"group": "", "kind": "Pod"}, "operation": "CREATE", "namespace": "shop", "object": host_pod}

violations_of(changes) := found if {
	review := object.union(creation, changes)
	found := violation with input.review as review with input.parameters as settings
}

warnings_of(changes) := found if {
	review := object.union(creation, changes)
	found := warning with input.review as review with input.parameters as settings
}

annotations_of(changes) := found if {
	review := object.union(creation, changes)
	found := audit_annotations with input.review as review with input.parameters as settings
}

admitted(changes) if count(violations_of(changes)) == 0

denied(changes) if count(violations_of(changes)) == 1

exempt_by(changes, reason) if {
	admitted(changes)
	annotations_of(changes) == {"exempt": reason}
}

test_denied_pod_is_audited_and_not_warned_about if {
	violations_of({}) == {{"msg": `violates PodSecurity "baseline:latest": remove spec.hostPID`}}
	count(warnings_of({})) == 0
	annotations_of({}) == {
		"enforce-policy": "baseline:latest",
		"audit-violations": `would violate PodSecurity "baseline:latest": remove spec.hostPID`,
	}
}

test_workload_is_only_warned_about if {
	job := {"spec": {"jobTemplate": {"spec": {"template": host_pod}}}}
	changes := {"kind": {"group": "batch", "kind": "CronJob"}, "object": job}
	admitted(changes)
	warnings_of(changes) == {{"msg": `would violate PodSecurity "baseline:latest": remove spec.hostPID`}}
}

test_kind_of_another_group_is_ignored if admitted({"kind": {"group": "example.com"}})

test_exempt_user if exempt_by({"userInfo": {"username": "ada"}}, "user")

test_exempt_group if exempt_by({"userInfo": {"groups": ["dev", "ops"]}}, "group")

test_exempt_namespace if exempt_by({"namespace": "system"}, "namespace")

test_exempt_runtime_class if exempt_by({"object": {"spec": {"runtimeClassName": "kata"}}}, "runtimeClass")

test_user_named_like_an_exempt_group if denied({"userInfo": {"username": "ops", "groups": ["ada"]}})

test_deletion if admitted({"operation": "DELETE"})

test_update_of_labels if {
	admitted({"operation": "UPDATE", "oldObject": host_pod, "object": {"metadata": {"labels": {"a": "b"}}}})
}

test_update_of_an_image if {
	denied({"operation": "UPDATE", "oldObject": sample({"hostPID": true}, {"image": "app:0"})})
}

test_new_ephemeral_container if {
	debugged := {"spec": {"ephemeralContainers": [{"name": "debug", "image": "app:1"}]}}
	denied({"operation": "UPDATE", "subResource": "ephemeralcontainers", "oldObject": host_pod, "object": debugged})
}

test_status if admitted({"operation": "UPDATE", "subResource": "status"})

test_unknown_subresource_that_is_not_a_pod if {
	denied({"resource": {"resource": "pods"}, "subResource": "morph", "kind": {"kind": "Morph"}})
	admitted({"resource": {"resource": "pods"}, "subResource": "eviction", "kind": {"kind": "Eviction"}})
}

test_misspelt_label_is_refused_only_when_it_is_written if {
	misspelt := {"metadata": {"labels": {"pod-security.kubernetes.io/warn": "strict"}}}
	denied({"kind": {"kind": "Namespace"}, "object": misspelt})
	admitted({"kind": {"kind": "Namespace"}, "object": misspelt, "operation": "UPDATE", "oldObject": misspelt})
}
