package regate.pod_shape_test

import data.regate.pod_shape.fixtures_test as f

created(parameters, changes) := f.judged(parameters, f.creation(json.patch(f.served, changes), "ada"))

test_admitted[name] if {
	some name, changes in {
		"as served": [],
		"another identity": [f.put("/metadata/name", "b"), f.put("/metadata/labels", {}), f.add("/metadata/ownerReferences", [{"kind": "Tenant"}])],
		"another spelling": [f.put("/spec/containers/0/resources/limits/cpu", "5e-1")],
		"no token": [f.drop("/spec/volumes"), f.drop("/spec/containers/0/volumeMounts"), f.drop("/spec/initContainers/0/volumeMounts"), f.drop("/spec/initContainers/1/volumeMounts")],
		"restarted": [f.add("/metadata/annotations/kubectl.kubernetes.io~1restartedAt", "2026-01-02T03:04:05+01:00")],
		"tracked by a job": [f.add("/metadata/finalizers", ["batch.kubernetes.io/job-tracking"])],
	}
	created(f.plain, changes) == set()
}

denied_at(path, change) if {
	some denial in created(f.plain, [change])
	path in denial.details.paths
}

test_a_changed_container_is_denied[path] if {
	some path, change in {
		"spec.containers.app.image": f.put("/spec/containers/0/image", "app:2"),
		"spec.containers.app.imagePullPolicy": f.put("/spec/containers/0/imagePullPolicy", "Never"),
		"spec.containers.app.args[0]": f.add("/spec/containers/0/args", [""]),
	}
	denied_at(path, change)
}

test_order_and_variables_count[path] if {
	some path, change in {
		"spec.initContainers": f.put("/spec/initContainers", array.reverse(f.served.spec.initContainers)),
		"spec.containers.app.env": f.put("/spec/containers/0/env", array.reverse(f.template.spec.containers[0].env)),
		"spec.containers.app.env.EMPTY.value": f.add("/spec/containers/0/env/-", {"name": "EMPTY"}),
		"spec.containers.app.env[2].value": f.add("/spec/containers/0/env/-", {"name": "HOME", "value": "/"}),
	}
	denied_at(path, change)
}

test_resources_and_users_count[path] if {
	some path, change in {
		"spec.containers.app.resources.limits.cpu": f.put("/spec/containers/0/resources/limits/cpu", "500M"),
		"spec.containers.app.resources.requests.cpu": f.put("/spec/containers/0/resources/requests/cpu", "499m"),
		"spec.containers.app.securityContext.runAsUser": f.add("/spec/containers/0/securityContext", {"runAsUser": 0}),
	}
	denied_at(path, change)
}

test_a_look_alike_of_the_token_mount_is_denied[path] if {
	some path, change in {
		"spec.containers.app.volumeMounts[0].mountPath": f.put("/spec/containers/0/volumeMounts/0/mountPath", "/bin"),
		"spec.containers.app.volumeMounts[0].subPath": f.add("/spec/containers/0/volumeMounts/0/subPath", "token"),
	}
	denied_at(path, change)
}

test_a_look_alike_of_the_token_volume_is_denied[path] if {
	some path, change in {
		"spec.volumes.kube-api-access-b4w6b.hostPath.path": f.put("/spec/volumes/0", {"name": "kube-api-access-b4w6b", "hostPath": {"path": "/"}}),
		"spec.volumes.kube-api-access-b4w6b.projected.sources[3].secret.name": f.add("/spec/volumes/0/projected/sources/-", {"secret": {"name": "keys"}}),
		"spec.volumes.kube-api-access-b4w6b.projected.sources[0].serviceAccountToken.audience": f.add("/spec/volumes/0/projected/sources/0/serviceAccountToken/audience", "vault"),
		"spec.volumes.kube-api-access-zzzzz.projected.sources[1].configMap.name": f.add("/spec/volumes/-", object.union(f.served.spec.volumes[0], {"name": "kube-api-access-zzzzz"})),
	}
	denied_at(path, change)
}

test_a_look_alike_of_a_default_is_denied[path] if {
	some path, change in {
		"spec.volumes.bare.emptyDir": f.add("/spec/volumes/-", {"name": "bare"}),
		"spec.tolerations[0].key": f.drop("/spec/tolerations/0/tolerationSeconds"),
		"spec.tolerations[0].operator": f.add("/spec/tolerations/-", {"operator": "Exists"}),
	}
	denied_at(path, change)
}

test_accounts_and_classes_count[path] if {
	some path, change in {
		"spec.serviceAccountName": f.put("/spec/serviceAccountName", "admin"),
		"spec.serviceAccount": f.put("/spec/serviceAccount", "admin"),
		"spec.priority": f.put("/spec/priority", 1000),
		"spec.overhead.cpu": f.add("/spec/overhead", {"cpu": 1}),
	}
	denied_at(path, change)
}

test_any_other_field_counts[path] if {
	some path, change in {
		"spec.nodeName": f.add("/spec/nodeName", "control-plane"),
		"spec.hostUsers": f.add("/spec/hostUsers", false),
		"spec.imagePullSecrets": f.add("/spec/imagePullSecrets", [{"name": "keys"}]),
		"spec.nodeSelector.gpu": f.add("/spec/nodeSelector", {"gpu": ""}),
	}
	denied_at(path, change)
}

test_unknown_fields_count[path] if {
	some path, change in {
		"spec.unheardOf": f.add("/spec/unheardOf", false),
		"spec.unheardOf.inner": f.add("/spec/unheardOf", {"inner": {}}),
		"unheardOf": f.add("/unheardOf", 0),
		`["spec.containers.app.image"]`: f.add("/spec.containers.app.image", "app:1"),
	}
	denied_at(path, change)
}

test_metadata_counts[path] if {
	some path, change in {
		"metadata.finalizers[0]": f.add("/metadata/finalizers", ["example.com/stay"]),
		"metadata.annotations.note": f.add("/metadata/annotations/note", ""),
		`metadata.annotations["example.com/team"]`: f.drop("/metadata/annotations"),
		`metadata.annotations["kubectl.kubernetes.io/restartedAt"]`: f.add("/metadata/annotations/kubectl.kubernetes.io~1restartedAt", "; rm"),
	}
	denied_at(path, change)
}

test_a_token_that_was_turned_off_cannot_be_written_by_hand if {
	off := f.add("/spec/automountServiceAccountToken", false)
	parameters := f.registered(f.shapes_of(json.patch(f.template, [off]), "", [], {}))
	count(created(parameters, [off])) == 1
}

test_only_the_pods_own_label_is_merged_into_a_selector[value] if {
	spread := {"labelSelector": {}, "matchLabelKeys": ["any"]}
	parameters := f.registered(f.shapes_of(json.patch(f.template, [f.add("/spec/topologySpreadConstraints", [spread])]), "", [], {}))
	some value, denials in {"thing": 0, "other": 1}
	merged := {"labelSelector": {"matchExpressions": [{"key": "any", "operator": "In", "values": [value]}]}}
	count(created(parameters, [f.add("/spec/topologySpreadConstraints", [object.union(spread, merged)])])) == denials
}

test_a_denial_names_the_nearest_shape if {
	far := {"spec": {"containers": [{"name": "far", "image": "far:1"}]}}
	parameters := f.registered(array.concat(f.shapes_of(far, "", [], {}), f.plain.shapes))
	some denial in created(parameters, [f.put("/spec/containers/0/image", "app:2"), f.add("/spec/hostPID", true)])
	denial.details.digest == f.plain.shapes[0].digest
	contains(denial.msg, `spec.containers.app.image must be "app:1", not "app:2"; spec.hostPID must not be set.`)
}

test_what_cannot_be_judged_is_denied[name] if {
	some name, [parameters, changes] in {
		"a later version": [object.union(f.plain, {"version": 3}), []],
		"no parameters": [{}, []],
		"no shapes": [f.registered([]), []],
		"no spec": [f.plain, [f.drop("/spec")]],
		"a container that is no object": [f.plain, [f.add("/spec/containers/-", "text")]],
		"a volume that is no object": [f.plain, [f.add("/spec/volumes/-", 1)]],
	}
	count(created(parameters, changes)) == 1
}

test_only_pods_are_judged_and_never_their_deletion if {
	f.judged(f.plain, f.creation({"apiVersion": "v1", "kind": "Binding"}, "ada")) == set()
	f.judged(f.registered([]), {"operation": "DELETE", "object": f.served}) == set()
}

test_a_stale_index_changes_no_verdict if {
	other := f.registered(f.shapes_of(json.patch(f.template, [f.add("/spec/hostPID", true)]), "", [], {}))
	mixed := {"version": 1, "shapes": f.plain.shapes, "index": other.index}
	created(mixed, []) == set()
	count(created(mixed, [f.add("/spec/hostPID", true)])) == 1
}

varying := f.registered(f.shapes_of(f.template, "", [], {"spec.containers.app.env.TENANT.value": "t-[0-9]+|root"}))

tenant := "/spec/containers/0/env/0"

test_a_varied_value_may_differ_or_be_absent[name] if {
	some name, change in {
		"differs": f.put(tenant, {"name": "TENANT", "value": "t-7"}),
		"no value": f.put(tenant, {"name": "TENANT"}),
		"no variable": f.drop(tenant),
	}
	created(varying, [change]) == set()
}

test_a_pattern_covers_the_whole_value[value] if {
	some value in ["chroot", "t-7/..", "t-7\n"]
	count(created(varying, [f.put(tenant, {"name": "TENANT", "value": value})])) == 1
}

test_nothing_but_the_value_varies[name] if {
	some name, change in {
		"a secret": f.put(tenant, {"name": "TENANT", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}),
		"another name": f.put(tenant, {"name": "LD_PRELOAD", "value": "t-7"}),
		"set twice": f.add("/spec/containers/0/env/-", {"name": "TENANT", "value": "t-7"}),
		"moved": f.put("/spec/containers/0/env", array.reverse(f.template.spec.containers[0].env)),
	}
	count(created(varying, [change])) == 1
}
