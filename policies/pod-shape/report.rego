# METADATA
# description: A denial names the nearest shape, and what to change to have it.
package regate.pod_shape.report

import data.regate.pod_shape
import data.regate.pod_shape.matching
import data.regate.pod_shape.updates

most_paths := 8

longest_value := 100

denial := {"msg": "this registration is not of version 1 or 2: upgrade Regate, or run `regate shape register` again"} if {
	not pod_shape.supported
} else := {"msg": message, "details": {"shape": shape.name, "digest": shape.digest, "paths": ["metadata.namespace"]}} if {
	shape := elsewhere[0]
	message := sprintf(
		"%s in the namespace %q. Its shape, %s (%s), is only for %s",
		[opening, pod_shape.namespace, shape.name, substring(shape.digest, 0, 19), listed(shape.namespaces, ", ")],
	)
} else := {"msg": message, "details": {"shape": shape.name, "digest": shape.digest, "paths": paths}} if {
	[_, position, way] := min(array.concat([guess], distances))
	[shape, reading] := pod_shape.compared(input.parameters.shapes[position], pod_shape.readings[way])
	paths := sort(matching.differences(shape, reading))
	message := sprintf(
		"%s. The nearest shape is %s (%s): %s. Change the pod, or add its shape with `regate shape register`",
		[opening, shape.name, substring(shape.digest, 0, 19), listed([advice(shape, reading, path) | some path in paths], "; ")],
	)
} else := {"msg": sprintf("%s. Add its shape with `regate shape register`", [opening])}

elsewhere := [shape |
	some shape in input.parameters.shapes
	shape.namespaces
	some reading in pod_shape.readings
	pod_shape.has_shape(shape, reading)
]

# Patterns and order are slow to compare, so only the shapes that could beat a good guess get that.
distances := [[distance(position, way), position, way] |
	some [least, position, way] in lower_bounds
	least < guess[0]
]

guess := [distance(position, way), position, way] if [_, position, way] := min(lower_bounds)

distance(position, way) := count(matching.differences(shape, reading)) if {
	[shape, reading] := pod_shape.compared(input.parameters.shapes[position], pod_shape.readings[way])
}

# A shape that is for other namespaces is left out, since a denial quotes its values.
lower_bounds := [[least, position, way] |
	some way, reading in pod_shape.readings
	fields := reading.fields
	lasting := object.get(reading, "lasting", fields)
	some position, shape in input.parameters.shapes
	pod_shape.applies(shape, reading)
	matching.open_to(shape, pod_shape.namespace)
	unmet := [path | some path, value in shape.fields; not fields[path] == value]
	least := count(unmet) + count(matching.unvaried(matching.expanded(shape, lasting), object.remove(lasting, shape.fields)))
]

opening := sprintf("after this update of %s the pod would have no registered shape", [paths]) if {
	pod_shape.operation == "UPDATE"
	paths := listed(sort(updates.consequential), ", ")
} else := "the pod has no registered shape"

advice(shape, reading, path) := sprintf("%s must be in the order %s", [path, concat(", ", shape.order[path])]) if {
	shape.order[path]
} else := sprintf("%s must match %s%s", [path, shape.vary[path], instead(reading, path)]) if {
	shape.vary[path]
} else := sprintf("the %s in %s must be %s, as in %s, not %s", [first.group, path, shown(first.wanted), first.source, shown(first.text)]) if {
	conflicts := matching.conflicts(matching.captures(shape, reading.fields), reading.namespace)
	first := [conflict | some conflict in conflicts; conflict.path == path][0]
} else := sprintf("%s must be set and match %s%s", [path, shape.require[path], instead(reading, path)]) if {
	shape.require[path]
} else := sprintf("%s must be %s%s", [path, shown(shape.fields[path]), instead(reading, path)]) if {
	path in object.keys(shape.fields)
} else := sprintf("%s must not be set", [path])

instead(reading, path) := sprintf(", not %s", [shown(reading.fields[path])]) if {
	path in object.keys(reading.fields)
} else := ""

shown(value) := text if {
	text := replace(replace(json.marshal(value), `\u003c`, "<"), `\u003e`, ">")
	count(text) <= longest_value
} else := concat("", [substring(json.marshal(value), 0, longest_value), "..."])

listed(items, separator) := concat(separator, items) if {
	count(items) <= most_paths
} else := sprintf("%s%sand %d more", [concat(separator, array.slice(items, 0, most_paths)), separator, count(items) - most_paths])
