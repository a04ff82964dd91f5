# METADATA
# description: >-
#   Finds the few shapes that a pod might have, however many are registered. A shape is filed under
#   the key of its fixed fields. To find it, a pod's key is taken without the paths that vary in that
#   shape. Most often those are all of the pod's paths that vary in any shape. Where one shape fixes
#   what another varies, `masks` says which paths to leave out instead. An annotation that
#   any shape's glob covers is in no key. Shapes with one key are told apart by `prefixes`.
package regate.pod_shape.index

import data.regate.pod_shape.annotations
import data.regate.pod_shape.matching
import data.regate.pod_shape.prefixes

candidates(index, form) := array.concat(filed_under(index, common, varied, form), others) if {
	fields := uncovered(object.get(index, "globs", []), form.fields)
	varied := {path | some path, _ in fields; index.varied[path]}
	common := key(object.remove(fields, varied))
	masks := {{path | some path in mask; path in varied} | some mask in index.masks[common]}
	others := [position |
		some mask in masks
		some position in filed_under(index, key(object.remove(fields, mask)), mask, form)
	]
}

# The shape has the key and varies each path that was left out, so the shortest list will do.
filed_under(index, name, mask, form) := lists[shortest] if {
	lists := array.concat(
		array.concat([object.get(index.shapes, name, [])], [index.varied[path] | some path in mask]),
		[prefixes.positions(table, path, form) | some path, table in index.prefixes[name]],
	)
	[_, shortest] := min([[count(each), position] | some position, each in lists])
}

# Short, since a candidate is then compared in full.
key(fields) := substring(crypto.sha256(json.marshal(fields)), 0, 16)

uncovered(wildcards, by_path) := object.remove(by_path, annotations.covered(wildcards, by_path))

# At registration, the input is the list of shapes.
built := object.union(tables, {name: table | some name, table in later_tables; count(table) > 0})

# Version 1 has neither.
later_tables := {
	"globs": sort(globs),
	"prefixes": {name: by_path |
		some name, positions in filed
		count(positions) > 1
		by_path := prefixes.tables({position: input.shapes[position] | some position in positions})
		count(by_path) > 0
	},
}

tables := {
	"shapes": {name: sort(positions) | some name, positions in filed},
	"masks": {name: sort(paths) | some name, paths in needed_masks},
	"varied": {path: sort(positions) | some path, positions in varied_by},
	"annotations": {path: true |
		some shape in input.shapes
		some part in [shape.fields, shape.vary, matching.required(shape)]
		some path, _ in part
		startswith(path, "metadata.annotations")
	},
}

globs contains wildcard if {
	some shape in input.shapes
	some wildcard, _ in matching.globs(shape)
}

# To the index, a required value is one more that varies.
indexed := [{"fields": uncovered(globs, shape.fields), "vary": uncovered(globs, varying)} |
	some shape in input.shapes
	varying := object.union(shape.vary, matching.required(shape))
]

varied_by[path] contains position if {
	some position, shape in indexed
	some path, _ in shape.vary
}

filed[key(shape.fields)] contains position if some position, shape in indexed

needed_masks[key(rest)] contains sort(object.keys(shape.vary)) if {
	varied := object.keys(varied_by)
	some shape in indexed
	rest := {path: value | some path, value in shape.fields; not path in varied}
	count(rest) < count(shape.fields)
}
