# METADATA
# description: >-
#   Finds the few shapes that a pod might have, however many are registered. A shape is filed under
#   the key of its fixed fields. To find it, a pod's key is taken without the paths that vary in that
#   shape. Most often those are all of the pod's paths that vary in any shape. Where one shape fixes
#   what another varies, `masks` says which paths to leave out instead.
package regate.pod_shape.index

candidates(index, fields) := array.concat(filed_under(index, common, varied), others) if {
	varied := {path | some path, _ in fields; index.varied[path]}
	common := key(object.remove(fields, varied))
	masks := {{path | some path in mask; path in varied} | some mask in index.masks[common]}
	others := [position |
		some mask in masks
		some position in filed_under(index, key(object.remove(fields, mask)), mask)
	]
}

# The shape has the key and varies each path that was left out, so the shortest list will do.
filed_under(index, name, mask) := lists[shortest] if {
	lists := array.concat([object.get(index.shapes, name, [])], [index.varied[path] | some path in mask])
	[_, shortest] := min([[count(each), position] | some position, each in lists])
}

# Short, since a candidate is then compared in full.
key(fields) := substring(crypto.sha256(json.marshal(fields)), 0, 16)

# At registration, the input is the list of shapes.
built := {
	"shapes": {name: sort(positions) | some name, positions in filed},
	"masks": {name: sort(paths) | some name, paths in needed_masks},
	"varied": {path: sort(positions) | some path, positions in varied_by},
	"annotations": {path: true |
		some shape in input.shapes
		some path in (object.keys(shape.fields) | object.keys(shape.vary))
		startswith(path, "metadata.annotations")
	},
}

varied_by[path] contains position if {
	some position, shape in input.shapes
	some path, _ in shape.vary
}

filed[key(shape.fields)] contains position if some position, shape in input.shapes

needed_masks[key(rest)] contains sort(object.keys(shape.vary)) if {
	varied := object.keys(varied_by)
	some shape in input.shapes
	rest := {path: value | some path, value in shape.fields; not path in varied}
	count(rest) < count(shape.fields)
}
