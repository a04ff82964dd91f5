# METADATA
# description: >-
#   Finds the few shapes that a pod might have, however many are registered. A shape is filed under
#   the key of its fixed fields. To find it, a pod's key is taken without the paths that vary in that
#   shape. Most often those are all of the pod's paths that vary in any shape. Where one shape fixes
#   what another varies, `masks` says which paths to leave out instead.
package regate.pod_shape.index

candidates(index, fields) := array.concat(object.get(index.shapes, common, []), others) if {
	varied := {path | some path, _ in fields; index.varied[path]}
	common := key(object.remove(fields, varied))
	masks := {{path | some path in mask; path in varied} | some mask in index.masks[common]}
	others := [position |
		some mask in masks
		some position in index.shapes[key(object.remove(fields, mask))]
	]
}

# Short, since a candidate is then compared in full.
key(fields) := substring(crypto.sha256(json.marshal(fields)), 0, 16)

# At registration, the input is the list of shapes.
built := {
	"shapes": {name: sort(positions) | some name, positions in filed},
	"masks": {name: sort(paths) | some name, paths in needed_masks},
	"varied": varied_anywhere,
	"annotations": {path: true |
		some shape in input.shapes
		some path in (object.keys(shape.fields) | object.keys(shape.vary))
		startswith(path, "metadata.annotations")
	},
}

varied_anywhere := {path: true | some shape in input.shapes; some path, _ in shape.vary}

filed[key(shape.fields)] contains position if some position, shape in input.shapes

needed_masks[key(rest)] contains sort(object.keys(shape.vary)) if {
	some shape in input.shapes
	rest := {path: value | some path, value in shape.fields; not varied_anywhere[path]}
	count(rest) < count(shape.fields)
}
