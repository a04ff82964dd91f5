# METADATA
# description: >-
#   The normal form of a pod, which is the same for a template as it was written and for the pod
#   that the API server makes of it. `fields` maps a path to each value that counts. `order` has
#   the order of the lists whose items go by name. Registrations store this form, so a change that
#   alters the form of a pod that is admitted today needs a new `version`.
package regate.pod_shape.normal

import data.regate.pod_shape.defaults
import data.regate.pod_shape.quantities
import data.regate.pod_shape.server
import data.regate.pod_shape.values

form(pod) := {"fields": object.union_n(parts), "order": order(spec, containers)} if {
	spec := server.spec(pod)
	containers := {path: container |
		some key in server.container_lists
		some path, container in named(concat(".", ["spec", key]), values.list(spec, key))
	}
	split := pieces(pod, spec, containers)
	parts := [leaves(scope, path, node) | some [scope, path, node] in split]

	# A piece that could not be read must not be overlooked.
	count(parts) == count(split)
}

# The scope under which `defaults` knows each piece, its path, and the piece.
pieces(pod, spec, containers) := array.concat(
	array.concat(
		[
			["metadata", "metadata", metadata(values.map(pod, "metadata"))],
			["spec", "spec", without_lists(spec, array.concat(server.container_lists, ["volumes"]))],
		],
		[["unknown", trim_prefix(step(key), "."), value] | some key, value in object.remove(pod, ["apiVersion", "kind", "metadata", "spec", "status"])],
	),
	array.concat(container_pieces(containers), volume_pieces(named("spec.volumes", values.list(spec, "volumes")))),
)

container_pieces(containers) := array.concat(
	[["container", path, without_lists(container, ["env"])] | some path, container in containers],
	[["env", path, with_value(variable)] |
		some prefix, container in containers
		some path, variable in named(concat(".", [prefix, "env"]), values.list(container, "env"))
	],
)

# An emptyDir is a field of its own, so that it remains when its options vary.
volume_pieces(volumes) := array.concat(
	[["volume", path, volume] | some path, volume in volumes],
	[["unknown", concat(".", [path, "emptyDir"]), {}] | some path, volume in volumes; is_object(volume.emptyDir)],
)

without_lists(holder, keys) := object.remove(holder, [key | some key in keys; is_array(holder[key])]) if {
	is_object(holder)
} else := holder

with_value(variable) := object.union(variable, {"value": ""}) if {
	values.unset(variable, "value")
	values.unset(variable, "valueFrom")
} else := object.remove(variable, ["value"]) if {
	variable.value == ""
	is_object(variable.valueFrom)
} else := variable

identity := [
	"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generateName", "generation",
	"labels", "managedFields", "name", "namespace", "ownerReferences", "resourceVersion", "selfLink", "uid",
]

metadata(written) := values.replace(object.remove(written, identity), {
	"annotations": {key: value |
		some key, value in values.map(written, "annotations")
		not kubectl_note(key, value)
	},
	"finalizers": [name |
		some name in values.list(written, "finalizers")
		name != "batch.kubernetes.io/job-tracking"
	],
})

kubectl_note("kubectl.kubernetes.io/last-applied-configuration", _) := true

kubectl_note("kubectl.kubernetes.io/restartedAt", value) if {
	regex.match(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$`, value)
}

# Items by path. If two share a name, all go by position, and keep their names as fields.
named(prefix, items) := {concat("", [prefix, step(item.name)]): object.remove(item, ["name"]) | some item in items} if {
	distinct(items)
} else := {concat("", [prefix, step(position)]): item | some position, item in items}

distinct(items) if count({item.name | some item in items; is_string(item.name)}) == count(items)

# Init containers run in order, and a variable can refer to those before it. Volumes have no order.
order(spec, containers) := {path: [item.name | some item in items] |
	some path, items in object.union(
		{concat(".", ["spec", key]): spec[key] | some key in server.container_lists},
		{concat(".", [prefix, "env"]): container.env | some prefix, container in containers},
	)
	count(items) > 1
	distinct(items)
}

leaves(scope, prefix, node) := {concat("", array.concat([prefix], [step(key) | some key in path])): shown |
	walk(node, [path, value])
	not is_array(value)
	field := concat(".", array.concat([scope], [key | some key in path; is_string(key)]))
	shown := leaf(field, value)
	not defaults.implied(field, shown)
}

# An object counts only when nothing inside it does: an empty selector selects everything.
leaf(field, value) := {} if {
	is_object(value)
	every key, inner in value {
		defaults.implied(concat(".", [field, key]), inner)
	}
}

leaf(field, value) := quantities.respelled(field, value) if not is_object(value)

step(key) := sprintf("[%d]", [key]) if {
	is_number(key)
} else := concat("", [".", key]) if {
	regex.match(`^[A-Za-z0-9_-]+$`, key)
} else := concat("", ["[", json.marshal(key), "]"])
