# METADATA
# description: Whether a normal form fits a shape, and where it does not.
package regate.pod_shape.matching

import data.regate.pod_shape.annotations
import data.regate.pod_shape.patterns

# The shape is `expanded`, and the form has the pod's `namespace`.
fits(shape, form) if {
	unvaried(shape, form.fields) == shape.fields
	every path, _ in shape.vary {
		allows(shape, path, form.fields)
	}
	found := captures(shape, form.fields)
	count(found) == count(required(shape))
	count(conflicts(found, form.namespace)) == 0
	every path, _ in shape.order {
		in_order(shape, path, form)
	}
}

differences(shape, form) := union({
	object.keys(unvaried(shape, form.fields)) - object.keys(shape.fields),
	{path | some path, value in shape.fields; object.get(form.fields, path, null) != value},
	{path | fields := form.fields; some path, _ in shape.vary; not allows(shape, path, fields)},
	object.keys(required(shape)) - object.keys(found),
	{conflict.path | some conflict in conflicts(found, form.namespace)},
	{path | some path, _ in shape.order; not in_order(shape, path, form)},
}) if {
	found := captures(shape, form.fields)
}

required(shape) := object.get(shape, "require", {})

globs(shape) := object.get(shape, "varyAnnotations", {})

unvaried(shape, fields) := object.remove(object.remove(fields, shape.vary), shape.require) if {
	shape.require
} else := object.remove(fields, shape.vary)

# The shape, varying each of these fields that a glob covers. A path outranks a glob, and a long glob a short one.
expanded(shape, fields) := object.union(shape, {"vary": object.union(covered, shape.vary)}) if {
	wildcards := shape.varyAnnotations
	covered := {path: pattern |
		some path in annotations.covered(object.keys(wildcards), object.remove(fields, required(shape)))
		[_, pattern] := max([[count(wildcard), each] | some wildcard, each in wildcards; annotations.covers(wildcard, path)])
	}
} else := shape

open_to(shape, _) if not "namespaces" in object.keys(shape)

open_to(shape, namespace) if {
	namespace != ""
	some wildcard in shape.namespaces
	patterns.glob_matches(wildcard, namespace)
}

# The named groups of each required value that is present and matches.
captures(shape, fields) := {path: groups |
	some path, pattern in required(shape)
	not absent(path, fields)
	groups := patterns.captured(pattern, text(fields[path]))
}

# Each group whose text is not that of the namespace, or of the first group with its name.
conflicts(found, namespace) := {{"path": path, "group": name, "text": own, "wanted": wanted, "source": source} |
	some path, groups in found
	some [name, own] in groups
	[source, wanted] := binding(name, found, namespace)
	own != wanted
}

binding("namespace", _, namespace) := ["the pod's namespace", namespace]

binding(name, found, _) := min({[path, value] | some path, groups in found; some [each, value] in groups; each == name}) if {
	name != "namespace"
}

# Whether the shape speaks of this path, and takes what the fields have there.
allows(shape, path, fields) if fields[path] == shape.fields[path]

allows(shape, path, fields) if {
	shape.vary[path]
	absent(path, fields)
}

allows(shape, path, fields) if regex.match(patterns.whole(shape.vary[path]), text(fields[path]))

allows(shape, path, fields) if {
	not absent(path, fields)
	regex.match(patterns.whole(shape.require[path]), text(fields[path]))
}

absent(path, fields) if object.get(fields, path, null) == null

# A variable that has no value has the empty one.
absent(path, fields) if {
	fields[path] == ""
	endswith(path, ".value")
}

text(value) := value if {
	is_string(value)
} else := json.marshal(value)

# Which items there are is settled by the fields. A variable that varies may be on one side only.
in_order(shape, path, form) if {
	wanted := shape.order[path]
	found := object.get(form.order, path, [])
	[name | some name in found; name in wanted] == [name | some name in wanted; name in found]
}
