# METADATA
# description: >-
#   An update is judged by what it changes. The cluster has to schedule, annotate and release any
#   pod, even one whose shape was never registered. After any other change, the pod must have a shape.
package regate.pod_shape.updates

import data.regate.pod_shape.matching
import data.regate.pod_shape.normal
import data.regate.pod_shape.values

# With the new labels, since the form of `matchLabelKeys` depends on them and relabelling is free.
before := normal.form(values.replace(old, {"metadata": metadata})) if {
	old := input.review.oldObject
	labels := object.get(input.review.object, ["metadata", "labels"], {})
	metadata := values.replace(values.map(old, "metadata"), {"labels": labels})
}

after := data.regate.pod_shape.as_written

consequential := {path | some path in changed; not harmless(path)} if changed

changed := differing(before.fields, after.fields) | differing(before.order, after.order)

differing(old, new) := {path |
	some path in (object.keys(old) | object.keys(new))
	object.get(old, path, null) != object.get(new, path, null)
}

harmless("spec.nodeName") if not before.fields["spec.nodeName"]

harmless(path) if startswith(path, "metadata.finalizers[")

# The API server lets gates be removed, and never added.
harmless(path) if startswith(path, "spec.schedulingGates[")

harmless(path) if {
	free_annotation(path)
	not breaks_shape(path)
}

free_annotation(path) if {
	startswith(path, "metadata.annotations")
	not strings.any_prefix_match(path, runtime_paths)
}

# These are read when the pod starts, so adding one to a pending pod changes what will run.
runtime_annotations := {
	"cdi.k8s.io/*", "container.apparmor.security.beta.kubernetes.io/*",
	"container.seccomp.security.alpha.kubernetes.io/*", "seccomp.security.alpha.kubernetes.io/*",
	"dev.gvisor.*", "io.containerd.*", "io.katacontainers.*", "io.kubernetes.cri*", "kubernetes.io/config.*",
	"k8s.v1.cni.cncf.io/networks", "v1.multus-cni.io/*",
}

runtime_paths := [trim_suffix(sprintf(`metadata.annotations["%s"]`, [key]), `*"]`) | some key in runtime_annotations]

# The keys that any shape fixes or varies.
registered_annotations := {trim(trim_prefix(path, "metadata.annotations"), `.["]`) |
	some path, _ in input.parameters.index.annotations
}

# A Binding's annotations are copied to a pod that it does not show, so these have no place in one.
bound_annotations contains key if {
	some key, _ in input.review.object.metadata.annotations
	not free_annotation(concat("", ["metadata.annotations", normal.step(key)]))
}

bound_annotations contains key if {
	some key, _ in input.review.object.metadata.annotations
	key in registered_annotations
}

# The pod has gathered too much to be looked up again, but its images tell which shapes it may have.
breaks_shape(path) if {
	input.parameters.index.annotations[path]
	holding := [shape |
		some shape in input.parameters.shapes
		matching.allows(shape, path, before.fields)
		every field, value in shape.fields {
			not other_image(field, value)
		}
	]
	fields := after.fields
	some shape in holding
	not matching.allows(shape, path, fields)
}

other_image(field, value) if {
	endswith(field, ".image")
	object.get(before.fields, field, null) != value
}

# A reading without what harmless updates may have added since the pod was admitted.
lasting(reading) := {
	"controller": reading.controller,
	"fields": {path: value | some path, value in reading.fields; not gathered(path)},
	"order": reading.order,
}

gathered("spec.nodeName") if not consequential["spec.nodeName"]

gathered(path) if startswith(path, "metadata.finalizers[")

gathered(path) if {
	free_annotation(path)
	not input.parameters.index.annotations[path]
}
