# METADATA
# description: >-
#   Tells apart shapes that have the same fixed fields, by the literal text with which their
#   namespaces and their required patterns begin. Like the rest of the index, it only saves time.
package regate.pod_shape.prefixes

import data.regate.pod_shape.matching

# Of the shapes whose prefix the pod's value has, the longest prefix first.
positions(table, path, form) := [position |
	text := value_at(path, form)
	some length in table.lengths
	length <= count(text)
	some position in table.shapes[substring(text, 0, length)]
]

value_at("metadata.namespace", form) := form.namespace

value_at(path, form) := matching.text(form.fields[path]) if path != "metadata.namespace"

# From shapes by their positions, a table for each path that all of them require, and not alike.
tables(shapes) := {path: {"lengths": array.reverse(sort(lengths)), "shapes": by_prefix} |
	shared := intersection({object.keys(matching.required(shape)) | some shape in shapes})
	some path in (shared | {"metadata.namespace"})
	by_prefix := grouped({[prefix, position] | some position, shape in shapes; some prefix in of_shape(shape, path)})
	count(by_prefix) > 1
	lengths := {count(prefix) | some prefix, _ in by_prefix}
}

grouped(pairs) := {prefix: sort([pair[1] | some pair in pairs; pair[0] == prefix]) |
	some prefix in {each[0] | some each in pairs}
}

of_shape(shape, "metadata.namespace") := {regex.replace(wildcard, `[*?].*`, "") |
	some wildcard in object.get(shape, "namespaces", ["*"])
}

of_shape(shape, path) := {of_pattern(shape.require[path])} if path != "metadata.namespace"

of_pattern(pattern) := "" if {
	contains(regex.replace(pattern, `\([^()]*\)`, ""), "|")
} else := regex.replace(literal, `\\(.)`, "$1") if {
	# Plain or escaped characters, without a last one that is optional.
	[start] := regex.find_n(`^(?:[^\\.\[(){*+?|^$]|\\\W)*[*?{]?`, pattern, 1)
	literal := regex.replace(start, `\\?.?[*?{]$`, "")
}
