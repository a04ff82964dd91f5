# METADATA
# description: Pods as the API server and the controllers send them, and ways to register and judge.
package regate.pod_shape.fixtures_test

import data.regate.pod_shape
import data.regate.pod_shape.registration

template := {
	"metadata": {"annotations": {"example.com/team": "shop"}},
	"spec": {
		"initContainers": [{"name": "fetch", "image": "fetch:1"}, {"name": "unpack", "image": "unpack:1"}],
		"containers": [{
			"name": "app",
			"image": "app:1",
			"env": [{"name": "TENANT", "value": "t-0"}, {"name": "HOME", "value": "/srv/$(TENANT)"}],
			"resources": {"limits": {"cpu": 0.5}},
		}],
	},
}

container_defaults := {
	"imagePullPolicy": "IfNotPresent",
	"resources": {},
	"terminationMessagePath": "/dev/termination-log",
	"terminationMessagePolicy": "File",
	"volumeMounts": [{"name": "kube-api-access-b4w6b", "readOnly": true, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}],
}

served := {
	"apiVersion": "v1",
	"kind": "Pod",
	"metadata": {"name": "any-0", "namespace": "any", "labels": {"any": "thing"}, "annotations": {"example.com/team": "shop"}},
	"spec": {
		"initContainers": [object.union(each, container_defaults) | some each in template.spec.initContainers],
		"containers": [object.union_n([
			template.spec.containers[0], container_defaults,
			{"resources": {"limits": {"cpu": "500m"}, "requests": {"cpu": "500m"}}},
		])],
		"volumes": [{"name": "kube-api-access-b4w6b", "projected": {"defaultMode": 420, "sources": [
			{"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
			{"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
			{"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}},
		]}}],
		"tolerations": [
			{"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300},
			{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300},
		],
		"dnsPolicy": "ClusterFirst", "enableServiceLinks": true, "preemptionPolicy": "PreemptLowerPriority",
		"priority": 0, "restartPolicy": "Always", "schedulerName": "default-scheduler", "securityContext": {},
		"serviceAccount": "default", "serviceAccountName": "default", "terminationGracePeriodSeconds": 30,
	},
	"status": {"phase": "Pending"},
}

add(path, value) := {"op": "add", "path": path, "value": value}

put(path, value) := {"op": "replace", "path": path, "value": value}

drop(path) := {"op": "remove", "path": path}

shapes_of(pod, controller, claims, vary) := shapes_with(pod, controller, claims, {"vary": vary})

shapes_with(pod, controller, claims, terms) := [registration.shape("Pod/test", form, terms) |
	some form in registration.forms({"pod": pod, "controller": controller, "claims": claims})
]

registered(shapes) := parameters if {
	parameters := registration.parameters with input as {"shapes": shapes}
}

plain := registered(shapes_of(template, "", [], {}))

judged(parameters, review) := found if {
	found := pod_shape.violation with input as {"parameters": parameters, "review": review}
}

creation(pod, user) := {"operation": "CREATE", "userInfo": {"username": user}, "object": pod}

update(old, new) := {"operation": "UPDATE", "userInfo": {"username": "ada"}, "oldObject": old, "object": new}
