# METADATA
# description: A pod that no NetworkPolicy selects can reach, and be reached by, the whole cluster.
package regate.require_network_policy

import data.regate.require_network_policy.selectors
import data.regate.require_network_policy.stopping

violation contains {"msg": message, "details": {"namespace": namespace, "labels": labels}} if {
	template_path
	not input.review.operation == "DELETE"
	not reports_status
	not stopping.winds_down(kind)
	not selected
	message := sprintf(
		"no NetworkPolicy in namespace %q selects %s. Create one first, with %s",
		[namespace, subject, suggestion],
	)
}

template_paths := {
	"": {"Pod": [], "ReplicationController": ["spec", "template"]},
	"apps": {
		"DaemonSet": ["spec", "template"],
		"Deployment": ["spec", "template"],
		"ReplicaSet": ["spec", "template"],
		"StatefulSet": ["spec", "template"],
	},
	"batch": {"CronJob": ["spec", "jobTemplate", "spec", "template"], "Job": ["spec", "template"]},
}

kind := input.review.object.kind if {
	input.review.object.apiVersion
} else := input.review.kind.kind

group := regex.replace(input.review.object.apiVersion, `/?[^/]*$`, "") if {
	input.review.object.kind
} else := object.get(input.review.kind, "group", "")

template_path := template_paths[group][kind]

namespace := input.review.namespace if {
	input.review.namespace != ""
} else := object.get(input.review, ["object", "metadata", "namespace"], "default")

labels := object.union(job_labels, labels_in(input.review.object))

labels_in(workload) := written if {
	written := object.get(workload, array.concat(template_path, ["metadata", "labels"]), {})
	is_object(written)
} else := {}

# The API server adds these to a Job's template, so a manifest on disk lacks them.
job_labels := {"batch.kubernetes.io/job-name": name, "job-name": name} if {
	kind == "Job"
	not input.review.object.spec.manualSelector
	name := input.review.object.metadata.name
} else := {}

# The kubelet must be able to say that a pod has stopped. But labels can be changed this way too.
reports_status if {
	input.review.subResource == "status"
	labels_in(input.review.object) == labels_in(input.review.oldObject)
}

selected if {
	some policy in data.inventory.namespace[namespace]["networking.k8s.io/v1"].NetworkPolicy
	selectors.selects(object.get(policy, ["spec", "podSelector"], {}), labels)
}

subject := "this pod" if {
	kind == "Pod"
} else := sprintf("the pods of this %s", [kind])

suggestion := "an empty spec.podSelector, or give the pods labels that one selects" if {
	count(lasting_labels) == 0
} else := sprintf("a spec.podSelector that matches the labels %s", [pairs]) if {
	pairs := concat(", ", sort([sprintf("%s=%v", [key, value]) | some key, value in lasting_labels]))
}

# A selector with one of these would miss the next pod.
lasting_labels := object.remove(labels, {
	"apps.kubernetes.io/pod-index", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-completion-index",
	"controller-revision-hash", "controller-uid", "pod-template-generation", "pod-template-hash",
	"statefulset.kubernetes.io/pod-name",
})
