# METADATA
# description: >-
#   What the API server does to a pod's spec, beyond the constants in `defaults`. A default that
#   depends on another field is filled in. What an admission plugin adds is taken out, but only if
#   it is exactly what the plugin would add to this pod. Each step leaves alone what it cannot read.
package regate.pod_shape.server

import data.regate.pod_shape.quantities
import data.regate.pod_shape.values

container_lists := ["containers", "initContainers", "ephemeralContainers"]

spec(pod) := with_pod_requests(without_merged_labels(completed, pod)) if {
	written := pod.spec
	token := token_name(written)
	lists := {key: [container(each, pod, token) | some each in written[key]] |
		some key in container_lists
		is_array(written[key])
	}
	volumes := [volume(each) | some each in values.list(written, "volumes"); not is_token(each, token)]
	tolerations := [each | some each in values.list(written, "tolerations"); not each in default_tolerations]
	completed := values.replace(written, object.union_n([
		lists,
		{"volumes": volumes, "tolerations": tolerations},
		account(written),
		pull_secrets(written),
		from_classes(written),
	]))
}

default_tolerations := {{"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300} |
	some key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]
}

# `serviceAccount` is an older name of `serviceAccountName`.
account(written) := {"serviceAccountName": values.text(written, "serviceAccount"), "serviceAccount": null} if {
	values.text(written, "serviceAccountName") == ""
} else := {"serviceAccount": null} if {
	written.serviceAccount == written.serviceAccountName
} else := {}

# As one value, so that it can vary whatever its length.
pull_secrets(written) := {"imagePullSecrets": concat(",", names)} if {
	names := [secret.name |
		some secret in written.imagePullSecrets
		count(secret) == 1
		regex.match(`^[^,]+$`, secret.name)
	]
	count(names) == count(written.imagePullSecrets)
} else := {}

# These are copied from the class that the pod names, and other values are refused.
from_classes(written) := {field: null |
	some class, fields in {"priorityClassName": ["priority", "preemptionPolicy"], "runtimeClassName": ["overhead"]}
	values.text(written, class) != ""
	some field in fields
}

token_projection := {"defaultMode": 420, "sources": [
	{"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
	{"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
	{"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}},
]}

token_name(written) := names[0] if {
	object.get(written, "automountServiceAccountToken", true) != false
	names := [each.name | some each in written.volumes; is_token(each, each.name)]
	count(names) == 1
	regex.match(`^kube-api-access-[a-z0-9]{5}$`, names[0])
} else := null

is_token(candidate, name) if {
	is_string(name)
	candidate == {"name": name, "projected": token_projection}
}

is_token_mount(mount, name) if {
	is_string(name)
	mount == {"name": name, "readOnly": true, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
}

volume(written) := object.union(written, {"emptyDir": {}}) if {
	{key | some key, value in written; value != null} == {"name"}
} else := object.union(written, {"image": {"pullPolicy": pull_policy(written.image.reference)}}) if {
	values.text(written.image, "pullPolicy") == ""
} else := written

container(written, pod, token) := object.union_n([
	written,
	{"volumeMounts": [each | some each in values.list(written, "volumeMounts"); not is_token_mount(each, token)]},
	image_pull(written),
	requests(written),
	host_ports(written, pod.spec),
	apparmor(written, pod),
]) if {
	is_object(written)
} else := written

image_pull(written) := {"imagePullPolicy": pull_policy(written.image)} if {
	values.text(written, "imagePullPolicy") == ""
} else := {}

pull_policy(image) := "Always" if {
	regex.match(`^([^@]*/)?[^/:@]+$|:latest(@|$)`, image)
} else := "IfNotPresent"

requests(written) := {"resources": {"requests": object.union(limits, values.map(written.resources, "requests"))}} if {
	limits := written.resources.limits
} else := {}

host_ports(written, pod_spec) := {"ports": [host_port(port) | some port in written.ports]} if {
	pod_spec.hostNetwork == true
	is_array(written.ports)
} else := {}

host_port(port) := object.union(port, {"hostPort": port.containerPort}) if {
	object.get(port, "hostPort", 0) in {0, null}
} else := port

# The old annotation is copied to the field, unless the pod as a whole has that profile.
apparmor(written, pod) := {"securityContext": {"appArmorProfile": profile}} if {
	annotations := pod.metadata.annotations
	profile := apparmor_profile(annotations[concat("/", ["container.apparmor.security.beta.kubernetes.io", written.name])])
	values.unset(written, ["securityContext", "appArmorProfile"])
	profile != object.get(pod.spec, ["securityContext", "appArmorProfile"], null)
} else := {}

apparmor_profile("runtime/default") := {"type": "RuntimeDefault"}

apparmor_profile("unconfined") := {"type": "Unconfined"}

apparmor_profile(text) := {"type": "Localhost", "localhostProfile": trim_prefix(text, "localhost/")} if {
	startswith(text, "localhost/")
}

# `matchLabelKeys: [pod-template-hash]` becomes an expression with this pod's value of the label.
without_merged_labels(written, pod) := json.remove(written, merged) if {
	merged := [pointer(array.concat(array.concat([field], path), ["labelSelector", "matchExpressions", position])) |
		some field in ["affinity", "topologySpreadConstraints"]
		walk(written[field], [path, term])
		some position, expression in term.labelSelector.matchExpressions
		some keys, operator in {"matchLabelKeys": "In", "mismatchLabelKeys": "NotIn"}
		some key in term[keys]
		expression == {"key": key, "operator": operator, "values": [pod.metadata.labels[key]]}
	]
	count(merged) > 0
} else := written

# `json.remove` finds a position only as a string.
pointer(path) := [sprintf("%v", [step]) | some step in path]

# A pod with limits of its own requests what its containers do or, if they are silent, its limits.
with_pod_requests(written) := object.union(written, {"resources": {"requests": missing}}) if {
	count(written.resources.limits) > 0
	missing := {resource: pod_request(written, resource) |
		some resource in ({"cpu", "memory"} | object.keys(written.resources.limits))
		values.unset(written.resources, ["requests", resource])
	}
} else := written

pod_request(written, resource) := sprintf("%dm", [max(peaks)]) if {
	resource in {"cpu", "memory"}
	starters := values.list(written, "initContainers")
	running := array.concat(values.list(written, "containers"), sidecars(starters))
	stages := [array.concat(sidecars(array.slice(starters, 0, position)), [each]) | some position, each in starters]
	peaks := [sum(amounts) |
		some stage in array.concat(stages, [running])
		amounts := [quantities.thousandths(each.resources.requests[resource]) | some each in stage]
		count(amounts) > 0
	]
} else := written.resources.limits[resource]

sidecars(starters) := [each | some each in starters; each.restartPolicy == "Always"]
