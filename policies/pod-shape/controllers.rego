# METADATA
# description: >-
#   What three controllers change in a template. `recognised` names those whose changes a pod
#   shows exactly, and `undone` takes them out, from a pod and from a template alike.
package regate.pod_shape.controllers

import data.regate.pod_shape.values

service_accounts := {
	"DaemonSet": "system:serviceaccount:kube-system:daemon-set-controller",
	"Job": "system:serviceaccount:kube-system:job-controller",
	"StatefulSet": "system:serviceaccount:kube-system:statefulset-controller",
}

acting_as(user) := {kind |
	some kind, account in service_accounts
	user in {account, "system:kube-controller-manager"}
}

owners(pod) := {owner.kind | some owner in pod.metadata.ownerReferences}

recognised(pod) := {kind |
	some kind, _ in service_accounts
	shows(kind, pod)
}

# The labels, owner and annotation that tell a Job's pod can be changed later. Its spec cannot.
once_recognised(pod) := recognised(pod) | {"Job" |
	regex.match(`-[0-9]+$`, pod.spec.hostname)
	some container in pod.spec.containers
	some variable in container.env
	variable.name == "JOB_COMPLETION_INDEX"
}

shows("StatefulSet", pod) if {
	pod.spec.hostname == pod.metadata.name
	regex.match(`-[0-9]+$`, pod.metadata.name)
}

shows("DaemonSet", pod) if {
	required := pod.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution
	node := required.nodeSelectorTerms[0].matchFields[0].values[0]
	pin := {"key": "metadata.name", "operator": "In", "values": [node]}
	required == {"nodeSelectorTerms": [{"matchFields": [pin]}]}
	spec := pod.spec
	every toleration in values.list(spec, "tolerations") {
		not shortened(toleration, spec)
	}
}

shows("Job", pod) if {
	number := pod.metadata.annotations["batch.kubernetes.io/job-completion-index"]
	regex.match(`^[0-9]+$`, number)
	some job in job_names(pod)
	pod.spec.hostname == concat("-", [job, number])
}

undone("StatefulSet", pod) := values.replace(pod, {"spec": spec}) if {
	name := object.get(pod, ["metadata", "name"], "")
	volumes := [unnamed_claim(volume, name) | some volume in values.list(pod.spec, "volumes")]
	spec := values.replace(pod.spec, {"hostname": null, "subdomain": null, "volumes": volumes})
}

undone("DaemonSet", pod) := values.replace(pod, {"spec": spec}) if {
	own := [toleration |
		some toleration in values.list(pod.spec, "tolerations")
		not of_daemons(toleration, pod.spec)
	]
	anywhere := json.remove(pod.spec, ["affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution"])
	spec := values.replace(anywhere, {"tolerations": own})
}

undone("Job", pod) := values.replace(pod, {"metadata": metadata, "spec": spec}) if {
	metadata := json.remove(pod.metadata, [["annotations", key] |
		some key in job_counters
		regex.match(`^[0-9]+$`, pod.metadata.annotations[key])
	])
	lists := {key: [without_index(container) | some container in pod.spec[key]] |
		some key in ["containers", "initContainers"]
		is_array(pod.spec[key])
	}
	spec := values.replace(pod.spec, object.union(lists, {"hostname": null}))
}

# The volume that a StatefulSet makes of a claim template, whatever the pod is called.
claim(name) := {"name": name, "persistentVolumeClaim": {"claimName": concat("-", [name, "<pod name>"])}}

unnamed_claim(volume, pod_name) := claim(volume.name) if {
	volume == {"name": volume.name, "persistentVolumeClaim": {"claimName": concat("-", [volume.name, pod_name])}}
} else := volume

daemon_tolerations := {{"key": concat("/", ["node.kubernetes.io", taint]), "operator": "Exists", "effect": effect} |
	some taint, effect in {
		"not-ready": "NoExecute",
		"unreachable": "NoExecute",
		"disk-pressure": "NoSchedule",
		"memory-pressure": "NoSchedule",
		"pid-pressure": "NoSchedule",
		"unschedulable": "NoSchedule",
	}
}

# The controller overwrites a template's toleration that differs only in its seconds.
of_daemons(toleration, _) if object.remove(toleration, ["tolerationSeconds"]) in daemon_tolerations

of_daemons(toleration, spec) if {
	spec.hostNetwork == true
	toleration == {"key": "node.kubernetes.io/network-unavailable", "operator": "Exists", "effect": "NoSchedule"}
}

shortened(toleration, spec) if {
	toleration.tolerationSeconds
	of_daemons(toleration, spec)
}

job_counters := [
	"batch.kubernetes.io/job-completion-index",
	"batch.kubernetes.io/job-index-failure-count",
	"batch.kubernetes.io/job-index-ignored-failure-count",
]

job_names(pod) := {owner.name | some owner in pod.metadata.ownerReferences} | {name |
	some key in ["batch.kubernetes.io/job-name", "job-name"]
	name := pod.metadata.labels[key]
}

# Before Kubernetes 1.28 the index was read from the annotation.
index_variables := {{"name": "JOB_COMPLETION_INDEX", "valueFrom": {"fieldRef": reference}} |
	some place in ["labels", "annotations"]
	path := sprintf("metadata.%s['batch.kubernetes.io/job-completion-index']", [place])
	some reference in [{"fieldPath": path}, {"apiVersion": "v1", "fieldPath": path}]
}

without_index(container) := values.replace(container, {"env": own}) if {
	is_array(container.env)
	own := [variable | some variable in container.env; not variable in index_variables]
} else := container
