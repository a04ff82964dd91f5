package regate.pod_shape.index_test

import data.regate.pod_shape.index

serials := numbers.range(0, 29)

shape(fields, varied) := {"fields": fields, "vary": {path: ".*" | some path in varied}}

with_terms(fields, terms) := object.union(shape(fields, []), terms)

own(number) := sprintf("own%d", [number])

# Shapes, and the fields of a pod that has the one at position 7.
cases := {
	"nothing varies": [[shape({"image": n}, []) | some n in serials], {"image": 7}],
	"all vary alike": [[shape({"image": n}, ["tenant"]) | some n in serials], {"image": 7, "tenant": "a"}],
	"the value is absent": [[shape({"image": n}, ["tenant"]) | some n in serials], {"image": 7}],
	"each varies its own": [[shape({"image": n}, [own(n)]) | some n in serials], {"image": 7, "own7": "a"}],
	"only what varies differs": [[shape({"image": 0}, ["tenant", own(n)]) | some n in serials], {"image": 0, "tenant": "a", "own7": "a"}],
	"one varies what the others fix": [
		array.concat([shape({"name": "a", "image": n}, ["tenant"]) | some n in serials], [shape({"name": "b"}, ["image"])]),
		{"name": "a", "image": 7, "tenant": "a"},
	],
	"all require alike": [[with_terms({"image": n}, {"require": {"tenant": ".*"}}) | some n in serials], {"image": 7, "tenant": "a"}],
	"only a required pattern differs": [
		[with_terms({}, {"require": {"image": sprintf(`a\.io/app-%d:v?[0-9]+`, [n])}}) | some n in serials],
		{"image": "a.io/app-7:1"},
	],
	"only the namespace differs": [[with_terms({}, {"namespaces": [sprintf("team-%d", [n]), sprintf("x%d-*", [n])]}) | some n in serials], {}],
	"one has a glob": [
		array.concat([shape({"image": n, "metadata.annotations.sum": "a"}, []) | some n in serials], [with_terms({}, {"varyAnnotations": {"s*": ".*"}})]),
		{"image": 7, "metadata.annotations.sum": "a"},
	],
}

test_one_candidate[name] if {
	some name, [shapes, fields] in cases
	built := index.built with input as {"shapes": shapes}
	index.candidates(built, {"fields": fields, "namespace": "team-7"}) == [7]
}
