package regate.pod_shape.matching_test

import data.regate.pod_shape.fixtures_test as f

tenant := "/spec/containers/0/env/0/value"

team := "/metadata/annotations/example.com~1team"

with_terms(terms) := f.registered(f.shapes_with(f.template, "", [], object.union({"vary": {}}, terms)))

denials(parameters, changes) := count(f.judged(parameters, f.creation(json.patch(f.served, changes), "ada")))

bound := with_terms({"require": {
	"spec.containers.app.env.TENANT.value": "t-(?P<id>[0-9]+)",
	`metadata.annotations["example.com/team"]`: "(?P<namespace>[a-z]+)/(?P<id>.*)",
}})

agreeing := [f.put(tenant, "t-7"), f.put(team, "any/7")]

test_required_values[name] if {
	some name, [wanted, changes] in {
		"agree": [0, []],
		"two tenants": [1, [f.put(tenant, "t-8")]],
		"another namespace": [1, [f.put(team, "other/7")]],
		"empty": [1, [f.put(tenant, "")]],
		"absent": [1, [f.drop(team)]],
		"a longer value": [1, [f.put(tenant, "t-7\n")]],
	}
	denials(bound, array.concat(agreeing, changes)) == wanted
}

test_an_update_keeps_the_binding[value] if {
	old := json.patch(f.served, agreeing)
	some value in ["any/8", "other/7"]
	count(f.judged(bound, f.update(old, json.patch(old, [f.put(team, value)])))) == 1
}

test_the_namespace_is_that_of_the_request[namespace] if {
	some namespace, wanted in {"an": 0, "ant": 0, "bank": 1}
	review := object.union(f.creation(f.served, "ada"), {"namespace": namespace})
	count(f.judged(with_terms({"namespaces": ["an*"]}), review)) == wanted
}

test_a_denial_quotes_no_shape_of_other_namespaces if {
	some denial in f.judged(with_terms({"namespaces": ["bank"]}), f.creation(json.patch(f.served, [f.put(tenant, "t-1")]), "ada"))
	not contains(denial.msg, "t-0")
}

globbed := with_terms({"varyAnnotations": {"*": "[a-z]+", "sum-*": "[0-9]+"}})

test_a_glob[name] if {
	some name, [wanted, key, value] in {
		"covers a new key": [0, "note", "a"],
		"yields to a longer one": [1, "sum-a", "a"],
		"has its own pattern": [0, "sum-a", "1"],
		"covers nothing that a runtime reads": [1, "io.katacontainers.a", "a"],
	}
	denials(globbed, [f.add(concat("/", ["/metadata/annotations", key]), value)]) == wanted
}

test_a_webhook_is_told_of_every_key_that_a_glob_covers if {
	parameters := with_terms({"varyAnnotations": {"a.io/*-s?m": ".*"}})
	"a.io/*" in data.regate.pod_shape.guarded_pod_annotations with input as {"parameters": parameters}
}
