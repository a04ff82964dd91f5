# METADATA
# description: >-
#   What `regate shape register` asks of the pack. A source is a pod or a template as `pod`, the
#   `controller` that will make pods of it, if that is one that changes them, and its `claims`.
package regate.pod_shape.registration

import data.regate.pod_shape.annotations
import data.regate.pod_shape.controllers
import data.regate.pod_shape.defaults
import data.regate.pod_shape.history
import data.regate.pod_shape.index
import data.regate.pod_shape.normal
import data.regate.pod_shape.server
import data.regate.pod_shape.values

# Usually one. A controller that replaces part of its template gives a second.
forms(source) := [made_by("", template_of(controller, pod)), made_by(controller, pod)] if {
	pod := as_created(source.pod)
	some controller in (controllers.recognised(pod) & controllers.owners(pod))
} else := [made_by("", source.pod), made_by(source.controller, with_claims(source.pod, source.claims))] if {
	source.controller != ""
} else := [made_by("", as_created(source.pod))]

made_by("", pod) := object.union(normal.form(pod), {"controllers": []})

made_by(controller, pod) := object.union(normal.form(controllers.undone(controller, pod)), {"controllers": [controller]})

# The template that a controller made this pod of, as far as the pod tells.
template_of(controller, pod) := values.replace(undone, {"spec": values.replace(undone.spec, {"volumes": own})}) if {
	undone := controllers.undone(controller, pod)
	own := [volume | some volume in values.list(undone.spec, "volumes"); volume != controllers.claim(volume.name)]
}

# A pod that was read from a cluster has since been scheduled, and given an address and perhaps other labels.
as_created(pod) := json.remove(history.as_first_labelled(pod), array.concat([["spec", "nodeName"]], addresses)) if {
	pod.metadata.resourceVersion
	addresses := [["metadata", "annotations", key] | some key in network_annotations; pod.metadata.annotations[key]]
} else := pod

network_annotations := [
	"cni.projectcalico.org/containerID", "cni.projectcalico.org/podIP", "cni.projectcalico.org/podIPs",
	"k8s.ovn.org/pod-networks", "k8s.v1.cni.cncf.io/network-status", "k8s.v1.cni.cncf.io/networks-status",
]

with_claims(pod, claims) := object.union(pod, {"spec": {"volumes": array.concat(
	[controllers.claim(name) | some name in claims],
	[volume | some volume in values.list(pod.spec, "volumes"); not claimed(volume, claims)],
)}})

claimed(volume, claims) if volume.name in claims

# With the defaults of its spec and its containers, which a mutator in a cluster finds already set.
defaulted(pod) := object.union(pod, {"spec": object.union_n([implied, pod.spec, lists])}) if {
	account := {"serviceAccountName": name | name := values.text(pod.spec, "serviceAccount"); name != ""}
	implied := object.union_n([{"securityContext": {}}, constants("spec"), account])
	lists := {key: [defaulted_container(each) | some each in pod.spec[key]] |
		some key in server.container_lists
		is_array(pod.spec[key])
	}
}

defaulted_container(written) := object.union_n([
	{"resources": {}}, constants("container"), written,
	server.image_pull(written), server.requests(written),
])

constants(scope) := {field: value | some path, value in defaults.filled_in; [scope, field] = split(path, ".")}

# A form, with its terms: `vary`, and any of `additions`. One that is unused is not in the digest.
shape(name, form, terms) := object.union(content, {
	"name": name,
	"digest": concat(":", ["sha256", crypto.sha256(json.marshal(content))]),
	"controllers": form.controllers,
}) if {
	used := {key: terms[key] | some key in additions; count(terms[key]) > 0}
	require := object.get(used, "require", {})
	covered := annotations.covered(object.keys(object.get(used, "varyAnnotations", {})), form.fields)
	fields := object.remove(form.fields, (object.keys(terms.vary) | object.keys(require)) | covered)
	content := object.union(used, {"fields": fields, "order": form.order, "vary": object.remove(terms.vary, require)})
}

additions := {"namespaces", "require", "varyAnnotations"}

# The lowest that will do. A release that knows only version 1 refuses the other.
version := 2 if {
	some each in input.shapes
	count(object.keys(each) & additions) > 0
} else := 1

parameters := {"version": version, "shapes": input.shapes, "index": index.built}

path(steps) := trim_prefix(concat("", [normal.step(each) | some each in steps]), ".")

# What `--tolerate` lets vary in a form: only what the template leaves to the namespace.
tolerated(form, "pull-secrets") := unstated(form, {"spec.imagePullSecrets": `[a-z0-9.,-]+`})

tolerated(form, "failed-open") := unstated(form, {`metadata.annotations["alpha.image-policy.k8s.io/failed-open"]`: "true"})

tolerated(form, "limit-range") := unstated(form, object.union(
	{`metadata.annotations["kubernetes.io/limit-ranger"]`: "LimitRanger plugin set: .*"},
	{concat(".", [trim_suffix(field, ".imagePullPolicy"), "resources", kind, resource]): "[0-9]+(m|[KMGTP]i)?" |
		some field, _ in form.fields
		regex.match(`^spec\.(containers|initContainers)\.[^.]+\.imagePullPolicy$`, field)
		some kind in ["limits", "requests"]
		some resource in ["cpu", "memory", "ephemeral-storage"]
	},
))

unstated(form, vary) := object.remove(vary, form.fields)
