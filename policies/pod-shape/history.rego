# METADATA
# description: >-
#   A pod that exists may have had any of the `updates` that always pass. So it is compared with a
#   shape without what those could have changed, and none of them makes a later check fail.
package regate.pod_shape.history

import data.regate.pod_shape.annotations
import data.regate.pod_shape.matching
import data.regate.pod_shape.values

# The shape and the reading to compare. The paths in `kept` are not overlooked.
compared(shape, reading, kept) := [lasting_shape, values.replace(reading, {"fields": fields})] if {
	lasting_shape := values.replace(shape, {
		"fields": without_removable(shape.fields),
		"vary": without_removable(shape.vary),
		"require": without_removable(matching.required(shape)),
	})
	gathered := {path |
		some path, value in object.remove(reading.fields, reading.lasting)
		not path in kept
		overlooked(shape, path, value)
	}
	fields := object.remove(reading.fields, gathered)
}

# The fields that no such update can touch.
lasting(fields) := {path: value | some path, value in fields; not changeable(path)}

changeable("spec.nodeName") := true

changeable(path) if removable(path)

changeable(path) if annotations.free(path)

removable(path) if strings.any_prefix_match(path, ["metadata.finalizers[", "spec.schedulingGates["])

without_removable(by_path) := {path: value | some path, value in by_path; not removable(path)}

# A quick test that most shapes fail.
may_fit(shape, reading) if {
	fixed := matching.unvaried(shape, reading.lasting)
	object.filter(shape.fields, fixed) == fixed
}

overlooked(_, path, _) if startswith(path, "metadata.finalizers[")

# A gate moves up when an earlier one is removed.
overlooked(shape, path, value) if {
	startswith(path, "spec.schedulingGates[")
	some gate in spoken(shape)
	startswith(gate, "spec.schedulingGates[")
	matching.allows(shape, gate, {gate: value})
}

# Where it may be absent at first, the scheduler can choose any node.
overlooked(shape, "spec.nodeName", _) if not "spec.nodeName" in (spoken(shape) - object.keys(shape.vary))

overlooked(shape, path, _) if {
	annotations.free(path)
	not path in spoken(shape)
}

spoken(shape) := (object.keys(shape.fields) | object.keys(shape.vary)) | object.keys(matching.required(shape))

# The pod with the labels from which the API server made its selectors' expressions.
as_first_labelled(pod) := object.union(pod, {"metadata": {"labels": object.union_n(labels)}}) if {
	labels := [{key: value} |
		some field in ["affinity", "topologySpreadConstraints"]
		walk(pod.spec[field], [_, term])
		some expression in term.labelSelector.matchExpressions
		some keys in ["matchLabelKeys", "mismatchLabelKeys"]
		some key in term[keys]
		expression.key == key
		[value] := expression.values
	]
	count(labels) > 0
} else := pod
