# METADATA
# description: >-
#   Admits a pod only if it has a registered shape. Whatever goes wrong on the way to a match
#   leaves `admitted` undefined, which is a denial.
package regate.pod_shape

import data.regate.pod_shape.annotations
import data.regate.pod_shape.controllers
import data.regate.pod_shape.history
import data.regate.pod_shape.index
import data.regate.pod_shape.matching
import data.regate.pod_shape.normal
import data.regate.pod_shape.report
import data.regate.pod_shape.updates
import data.regate.pod_shape.values

violation contains report.denial if {
	is_pod
	operation != "DELETE"
	not admitted
}

violation contains {"msg": msg} if {
	[object.get(input.review.kind, "group", ""), input.review.kind.kind] == ["", "Binding"]
	some key in updates.bound_annotations
	msg := sprintf("leave the annotation %q out of the binding: it would change the pod's shape", [key])
}

guarded_pod_annotations := annotations.runtime_keys | updates.registered_annotations

is_pod if [pod.apiVersion, pod.kind] == ["v1", "Pod"]

is_pod if [object.get(input.review.kind, "group", ""), input.review.kind.kind] == ["", "Pod"]

operation := object.get(input.review, "operation", "")

pod := input.review.object

namespace := input.review.namespace if {
	values.text(input.review, "namespace") != ""
} else := values.text(values.map(pod, "metadata"), "namespace")

supported if input.parameters.version in {1, 2}

admitted if {
	supported
	operation == "UPDATE"
	count(updates.consequential) == 0
} else if {
	supported
	some reading in readings
	some fields in lookups(reading)
	some position in index.candidates(input.parameters.index, {"fields": fields, "namespace": namespace})
	accepts(input.parameters.shapes[position], reading)
} else if {
	# The index only saves time: a shape that it misses still counts.
	supported
	some reading in readings
	some shape in input.parameters.shapes
	accepts(shape, reading)
}

# Of what a pod may have gathered, the index can know only the annotations that some shape has.
lookups(reading) := [object.union(reading.lasting, object.filter(reading.fields, known)), reading.lasting] if {
	has_lived
	known := {path | some path, _ in reading.fields; input.parameters.index.annotations[path]}
} else := [reading.fields]

accepts(shape, reading) if {
	has_shape(shape, reading)
	matching.open_to(shape, namespace)
}

has_shape(shape, reading) if {
	not has_lived
	applies(shape, reading)
	matching.fits(matching.expanded(shape, reading.fields), reading)
}

has_shape(shape, reading) if {
	has_lived
	applies(shape, reading)
	history.may_fit(shape, reading)
	[wanted, found] := compared(shape, reading)
	matching.fits(wanted, found)
}

compared(shape, reading) := [matching.expanded(shape, reading.fields), reading] if not has_lived

compared(shape, reading) := history.compared(matching.expanded(shape, reading.fields), reading, kept) if has_lived

kept contains "spec.nodeName" if updates.consequential["spec.nodeName"]

# An annotation stays within the pattern of the pod's shape, even if a second shape is silent on it.
kept contains path if {
	operation == "UPDATE"
	some path in updates.consequential
	some shape in updates.broken_by(path)
	shape.vary[path]
	matching.open_to(shape, namespace)
	some reading in readings
	applies(shape, reading)
	[wanted, found] := history.compared(matching.expanded(shape, reading.fields), reading, set())
	count(matching.differences(wanted, found) - updates.consequential) == 0
}

# Anyone can write a controller's additions into a pod, and its owner reference as well. So they
# are overlooked only for a shape that was registered from that controller, or if it is the sender.
applies(_, reading) if reading.controller == ""

applies(shape, reading) if reading.controller in shape.controllers

applies(_, reading) if reading.controller in vouched

# Owners can be changed, so a pod that exists is not asked for one.
vouched := controllers.once_recognised(input.review.oldObject) if {
	operation == "UPDATE"
} else := controllers.once_recognised(pod) if {
	stored
} else := controllers.acting_as(sender)

sender := object.get(input.review, ["userInfo", "username"], "")

# The ways to read the pod: without what a controller seems to have added, and as it is.
readings := [object.union(reading, {"lasting": history.lasting(reading.fields)}) |
	some version in {pod, history.as_first_labelled(pod)}
	some reading in readings_of(version, controllers.once_recognised(pod))
] if {
	has_lived
} else := readings_of(pod, controllers.recognised(pod))

readings_of(version, kinds) := [reading |
	some controller in array.concat(sort(kinds), [""])
	form := form_without(controller, version)
	reading := {"controller": controller, "namespace": namespace, "fields": form.fields, "order": form.order}
]

form_without("", version) := as_written if version == pod

form_without("", version) := normal.form(version) if version != pod

form_without(controller, version) := normal.form(controllers.undone(controller, version)) if controller != ""

as_written := normal.form(pod)

has_lived if operation == "UPDATE"

has_lived if stored

# An audit, or a review of what `kubectl get` printed.
stored if {
	sender == ""
	pod.metadata.resourceVersion
}
