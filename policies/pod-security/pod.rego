# The pod under review, whether it is a Pod or the template of a workload.
package regate.pod_security

kind := [object.get(input.review.kind, "group", ""), input.review.kind.kind]

is_pod if kind == ["", "Pod"]

template_paths := {
	["", "PodTemplate"]: ["template"],
	["", "ReplicationController"]: ["spec", "template"],
	["apps", "DaemonSet"]: ["spec", "template"],
	["apps", "Deployment"]: ["spec", "template"],
	["apps", "ReplicaSet"]: ["spec", "template"],
	["apps", "StatefulSet"]: ["spec", "template"],
	["batch", "CronJob"]: ["spec", "jobTemplate", "spec", "template"],
	["batch", "Job"]: ["spec", "template"],
}

pod := input.review.object if {
	is_pod
} else := object.get(input.review.object, template_paths[kind], null)

container_fields := ["containers", "initContainers", "ephemeralContainers"]

# Each container, with the words by which a message names it.
containers := [{"who": sprintf("container %q", [object.get(spec, "name", "")]), "spec": spec} |
	some field in container_fields
	some spec in pod.spec[field]
]

# Everything that has a securityContext.
pod_and_containers := array.concat([{"who": "the pod", "spec": pod.spec}], containers)

on_windows if pod.spec.os.name == "windows"

in_user_namespace if pod.spec.hostUsers == false

# Kubernetes reads null as absent, and a manifest judged offline may still hold one.
switched_on(value) if not value in {false, null}

filled_in(value) if not value in {"", null}
