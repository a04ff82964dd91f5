package regate.pod_shape.controllers_test

import data.regate.pod_shape.fixtures_test as f

senders := {
	"DaemonSet": "system:serviceaccount:kube-system:daemon-set-controller",
	"Job": "system:serviceaccount:kube-system:job-controller",
	"StatefulSet": "system:serviceaccount:kube-system:statefulset-controller",
}

pin := {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-1"]}]}

terms := "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms"

additions := {
	"StatefulSet": [f.add("/spec/hostname", "any-0"), f.add("/spec/subdomain", "peers")],
	"DaemonSet": [
		f.add("/spec/affinity", {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pin]}}}),
		f.drop("/spec/tolerations/0/tolerationSeconds"),
		f.drop("/spec/tolerations/1/tolerationSeconds"),
		f.add("/spec/tolerations/-", {"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"}),
	],
	"Job": [
		f.add("/metadata/labels/job-name", "shards"),
		f.add("/metadata/annotations/batch.kubernetes.io~1job-completion-index", "3"),
		f.add("/spec/hostname", "shards-3"),
		f.add("/spec/containers/0/env/-", {"name": "JOB_COMPLETION_INDEX", "valueFrom": {"fieldRef": {
			"apiVersion": "v1",
			"fieldPath": "metadata.labels['batch.kubernetes.io/job-completion-index']",
		}}}),
	],
}

made_by(kind, changes) := json.patch(f.served, array.concat(additions[kind], changes))

from(kind, claims) := f.registered(f.shapes_of(f.template, kind, claims, {}))

test_a_shape_of_the_controller_admits_its_pod_from_anyone[kind] if {
	some kind, _ in senders
	f.judged(from(kind, []), f.creation(made_by(kind, []), "ada")) == set()
}

owned_by(kind) := made_by(kind, [f.add("/metadata/ownerReferences", [{"kind": kind, "name": "shards"}])])

test_another_shape_admits_it_from_the_controller[kind] if {
	some kind, sender in senders
	f.judged(f.plain, f.creation(owned_by(kind), sender)) == set()
}

test_an_owner_reference_proves_nothing[kind] if {
	some kind, sender in {"DaemonSet": "ada", "Job": senders.DaemonSet, "StatefulSet": ""}
	count(f.judged(f.plain, f.creation(owned_by(kind), sender))) == 1
}

test_an_audit_needs_nothing_that_an_update_can_remove[kind] if {
	some kind, _ in senders
	stored := json.patch(owned_by(kind), [f.add("/metadata/resourceVersion", "7")])
	orphan := json.remove(stored, ["metadata/ownerReferences", "metadata/labels", ["metadata", "annotations", "batch.kubernetes.io/job-completion-index"]])
	f.judged(f.plain, f.update(stored, orphan)) == set()
	f.judged(f.plain, {"operation": "", "object": orphan}) == set()
}

test_an_audit_lists_a_host_name_that_no_controller_gave if {
	pod := json.patch(f.served, [f.add("/spec/hostname", "vault-0"), f.add("/metadata/resourceVersion", "7")])
	count(f.judged(f.plain, {"operation": "", "object": pod})) == 1
}

denied(kind, change) if count(f.judged(from(kind, []), f.creation(made_by(kind, [change]), senders[kind]))) == 1

test_a_look_alike_from_a_stateful_set[name] if {
	some name, change in {
		"another host name": f.put("/spec/hostname", "vault"),
		"an unregistered claim": f.add("/spec/volumes/-", claim("data-any-0")),
	}
	denied("StatefulSet", change)
}

test_a_look_alike_from_a_daemon_set[name] if {
	some name, change in {
		"a second term": f.add(concat("/", [terms, "-"]), pin),
		"a second node": f.add(concat("/", [terms, "0/matchFields/0/values/-"]), "node-2"),
		"another taint": f.add("/spec/tolerations/-", {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}),
		"the taint of host networking": f.add("/spec/tolerations/-", {"key": "node.kubernetes.io/network-unavailable", "operator": "Exists", "effect": "NoSchedule"}),
		"a toleration that ends": f.add("/spec/tolerations/0/tolerationSeconds", 5),
	}
	denied("DaemonSet", change)
}

test_a_look_alike_from_a_job[name] if {
	some name, change in {
		"another job's host name": f.put("/spec/hostname", "vault-3"),
		"a written index": f.put("/spec/containers/0/env/2", {"name": "JOB_COMPLETION_INDEX", "value": "3"}),
		"a counter that is no number": f.add("/metadata/annotations/batch.kubernetes.io~1job-index-failure-count", "x"),
	}
	denied("Job", change)
}

claim(name) := {"name": "data", "persistentVolumeClaim": {"claimName": name}}

test_a_claim_must_be_the_pods_own[name] if {
	some name, denials in {"data-any-0": 0, "data-any-1": 1, "data-other-0": 1}
	pod := made_by("StatefulSet", [f.add("/spec/volumes/0", claim(name))])
	count(f.judged(from("StatefulSet", ["data"]), f.creation(pod, senders.StatefulSet))) == denials
}
