# METADATA
# description: >-
#   Admits a pod only if it has a registered shape. Whatever goes wrong on the way to a match
#   leaves `admitted` undefined, which is a denial.
package regate.pod_shape

import data.regate.pod_shape.controllers
import data.regate.pod_shape.index
import data.regate.pod_shape.matching
import data.regate.pod_shape.normal
import data.regate.pod_shape.report
import data.regate.pod_shape.updates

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

guarded_pod_annotations := updates.runtime_annotations | updates.registered_annotations

is_pod if [pod.apiVersion, pod.kind] == ["v1", "Pod"]

is_pod if [object.get(input.review.kind, "group", ""), input.review.kind.kind] == ["", "Pod"]

operation := object.get(input.review, "operation", "")

pod := input.review.object

supported if input.parameters.version == 1

admitted if {
	supported
	operation == "UPDATE"
	count(updates.consequential) == 0
} else if {
	supported
	some reading in readings
	some position in index.candidates(input.parameters.index, reading.fields)
	accepts(input.parameters.shapes[position], reading)
} else if {
	# The index only saves time: a shape that it misses still counts.
	supported
	some reading in readings
	some shape in input.parameters.shapes
	accepts(shape, reading)
}

accepts(shape, reading) if {
	applies(shape, reading)
	matching.fits(shape, reading)
}

# Anyone can write a controller's additions into a pod, and its owner reference as well. So they
# are overlooked only for a shape that was registered from that controller, or if it is the sender.
applies(_, reading) if reading.controller == ""

applies(shape, reading) if reading.controller in shape.controllers

applies(_, reading) if reading.controller in vouched

vouched := controllers.recognised(input.review.oldObject) if {
	operation == "UPDATE"
} else := controllers.owners(pod) if {
	stored
} else := controllers.acting_as(sender)

sender := object.get(input.review, ["userInfo", "username"], "")

# The ways to read the pod: without what a controller seems to have added, and as it is.
readings := array.concat(plain_readings, [updates.lasting(each) | some each in plain_readings]) if {
	has_lived
} else := plain_readings

plain_readings := [reading |
	some controller in array.concat(sort(controllers.recognised(pod)), [""])
	form := form_without(controller)
	reading := {"controller": controller, "fields": form.fields, "order": form.order}
]

form_without("") := as_written

form_without(controller) := normal.form(controllers.undone(controller, pod)) if controller != ""

as_written := normal.form(pod)

has_lived if operation == "UPDATE"

has_lived if stored

# An audit, or a review of what `kubectl get` printed.
stored if {
	sender == ""
	pod.metadata.resourceVersion
}
