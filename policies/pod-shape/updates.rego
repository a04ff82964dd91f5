# METADATA
# description: >-
#   An update is judged by what it changes. The cluster has to schedule, annotate and release any
#   pod, even one whose shape was never registered. After any other change, the pod must have a shape.
package regate.pod_shape.updates

import data.regate.pod_shape.annotations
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
	annotations.free(path)
	not breaks_shape(path)
}

# The keys that any shape speaks of. A webhook's condition can have a `*` only at either end of one.
registered_annotations := {annotations.key(path) | some path, _ in input.parameters.index.annotations} | {widened |
	some wildcard in input.parameters.index.globs
	widened := regex.replace(wildcard, `[*?].*`, "*")
}

registered(path) if input.parameters.index.annotations[path]

registered(path) if {
	some wildcard in input.parameters.index.globs
	annotations.covers(wildcard, path)
}

# A Binding's annotations are copied to a pod that it does not show, so these have no place in one.
bound_annotations contains key if {
	some key, _ in input.review.object.metadata.annotations
	guarded(concat("", ["metadata.annotations", normal.step(key)]))
}

guarded(path) if not annotations.free(path)

guarded(path) if registered(path)

breaks_shape(path) if count(broken_by(path)) > 0

# The pod has gathered too much to be looked up again, but its images tell which shapes it may have.
broken_by(path) := [shape |
	registered(path)
	some written in input.parameters.shapes
	every field, value in written.fields {
		not other_image(field, value)
	}
	shape := matching.expanded(written, {path: true})
	matching.allows(shape, path, before.fields)
	not still_allows(shape, path)
]

# A required value may be bound to another, so its pattern alone does not settle it.
still_allows(shape, path) if {
	not path in object.keys(matching.required(shape))
	matching.allows(shape, path, after.fields)
}

other_image(field, value) if {
	endswith(field, ".image")
	object.get(before.fields, field, null) != value
}
