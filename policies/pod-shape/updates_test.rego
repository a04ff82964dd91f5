package regate.pod_shape.updates_test

import data.regate.pod_shape.fixtures_test as f

# A pod that has been scheduled and given an address.
running := json.patch(f.served, [
	f.add("/spec/nodeName", "node-1"),
	f.add("/metadata/resourceVersion", "7"),
	f.add("/metadata/annotations/cni.projectcalico.org~1podIP", "10.0.0.7/32"),
	f.add("/metadata/finalizers", ["example.com/stay"]),
])

updated(parameters, old, changes) := f.judged(parameters, f.update(old, json.patch(old, changes)))

test_a_pod_without_a_shape_can_start[name] if {
	some name, [old, change] in {
		"scheduled": [f.served, f.add("/spec/nodeName", "node-1")],
		"ungated": [json.patch(f.served, [f.add("/spec/schedulingGates", [{"name": "a"}])]), f.drop("/spec/schedulingGates")],
		"annotated": [running, f.add("/metadata/annotations/k8s.v1.cni.cncf.io~1network-status", "[]")],
	}
	updated(f.registered([]), old, [change]) == set()
}

test_a_pod_without_a_shape_can_end[name] if {
	some name, [old, change] in {
		"address released": [running, f.put("/metadata/annotations/cni.projectcalico.org~1podIP", "")],
		"finalizer removed": [running, f.drop("/metadata/finalizers")],
		"relabelled": [running, f.drop("/metadata/labels")],
		"status": [running, f.put("/status/phase", "Running")],
	}
	updated(f.registered([]), old, [change]) == set()
}

denied_at(path, change) if {
	some denial in updated(f.plain, running, [change])
	path in denial.details.paths
	startswith(denial.msg, concat("", ["after this update of ", path]))
}

test_a_new_image_is_denied[name] if {
	some name, change in {
		"spec.containers.app.image": f.put("/spec/containers/0/image", "app:2"),
		"spec.initContainers.fetch.image": f.put("/spec/initContainers/0/image", "app:1"),
		"spec.ephemeralContainers.shell.image": f.add("/spec/ephemeralContainers", [{"name": "shell", "image": "app:1"}]),
	}
	denied_at(name, change)
}

test_another_change_of_spec_is_denied[name] if {
	some name, change in {
		"spec.containers.app.resources.limits.cpu": f.put("/spec/containers/0/resources/limits/cpu", "4"),
		"spec.tolerations[0].operator": f.add("/spec/tolerations/-", {"operator": "Exists"}),
		"spec.nodeName": f.put("/spec/nodeName", "node-2"),
	}
	denied_at(name, change)
}

test_an_annotation_that_matters_is_denied[name] if {
	some name, change in {
		`metadata.annotations["example.com/team"]`: f.put("/metadata/annotations/example.com~1team", "bank"),
		`metadata.annotations["io.katacontainers.config.agent.policy"]`: f.add("/metadata/annotations/io.katacontainers.config.agent.policy", ""),
		`metadata.annotations["k8s.v1.cni.cncf.io/networks"]`: f.add("/metadata/annotations/k8s.v1.cni.cncf.io~1networks", "host"),
	}
	denied_at(name, change)
}

test_a_registered_annotation_cannot_be_removed if {
	count(updated(f.plain, running, [f.drop("/metadata/annotations")])) == 1
}

test_an_annotation_of_another_shape_is_free if {
	other := json.patch(f.template, [f.put("/spec/containers/0/image", "other:1"), f.add("/metadata/annotations/note", "a")])
	parameters := f.registered(array.concat(f.plain.shapes, f.shapes_of(other, "", [], {})))
	updated(parameters, json.patch(running, [f.add("/metadata/annotations/note", "a")]), [f.put("/metadata/annotations/note", "b")]) == set()
}

test_a_varied_value_changes_within_its_pattern[name] if {
	vary := {"metadata.annotations.tier": "gold|tin", "spec.containers.app.image": "app:[12]"}
	some name, [denials, change] in {
		"annotation": [0, f.add("/metadata/annotations/tier", "gold")],
		"wrong annotation": [1, f.add("/metadata/annotations/tier", "lead")],
		"image": [0, f.put("/spec/containers/0/image", "app:2")],
		"wrong image": [1, f.put("/spec/containers/0/image", "app:3")],
	}
	count(updated(f.registered(f.shapes_of(f.template, "", [], vary)), running, [change])) == denials
}

test_an_update_cannot_add_what_a_controller_would if {
	pin := {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-1"]}]}
	affinity := {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pin]}}}
	count(updated(f.plain, f.served, [f.add("/spec/affinity", affinity)])) == 1
}

test_an_update_without_the_old_pod_needs_a_shape if {
	count(f.judged(f.registered([]), f.update(null, f.served))) == 1
}

test_only_an_audit_overlooks_what_a_pod_has_gathered if {
	f.judged(f.plain, {"operation": "", "userInfo": {}, "object": running}) == set()
	count(f.judged(f.plain, f.creation(running, "ada"))) == 1
}
