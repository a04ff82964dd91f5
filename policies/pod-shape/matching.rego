# METADATA
# description: Whether a normal form fits a shape, and where it does not.
package regate.pod_shape.matching

fits(shape, form) if {
	object.remove(form.fields, shape.vary) == shape.fields
	every path, _ in shape.vary {
		allows(shape, path, form.fields)
	}
	every path, _ in shape.order {
		in_order(shape, path, form)
	}
}

differences(shape, form) := union({
	(object.keys(form.fields) - object.keys(shape.fields)) - object.keys(shape.vary),
	{path | some path, value in shape.fields; object.get(form.fields, path, null) != value},
	{path | fields := form.fields; some path, _ in shape.vary; not allows(shape, path, fields)},
	{path | some path, _ in shape.order; not in_order(shape, path, form)},
})

# Whether the shape speaks of this path, and takes what the fields have there.
allows(shape, path, fields) if fields[path] == shape.fields[path]

allows(shape, path, fields) if {
	shape.vary[path]
	absent(path, fields)
}

allows(shape, path, fields) if regex.match(concat("", ["^(?:", shape.vary[path], ")$"]), text(fields[path]))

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
