package regate.pod_security

resolved(mode, parameters, labels) := titles if {
	full := {concat("", [label_prefix, key]): value | some key, value in labels}
	review := {"namespaceObject": {"metadata": {"labels": full}}}
	found := standards with input.review as review with input.parameters as parameters
	titles := {title(standard) | some standard in found[mode]}
}

pinned := {"defaults": {"enforce": "baseline", "enforce-version": "v1.30", "audit": "baseline"}}

test_nothing_is_enforced_by_default if resolved("enforce", {}, {}) == {"privileged:latest"}

test_defaults_hold_without_labels if resolved("enforce", pinned, {}) == {"baseline:v1.30"}

test_label_overrides_only_its_own_setting if {
	resolved("enforce", pinned, {"enforce": "privileged"}) == {"privileged:v1.30"}
	resolved("enforce", pinned, {"enforce-version": "v1.0"}) == {"baseline:v1.0"}
}

test_labels_that_only_tighten_keep_the_default if {
	tight := object.union(pinned, {"labelsOnlyTighten": true})
	resolved("enforce", tight, {"enforce-version": "v1.0"}) == {"baseline:v1.0", "baseline:v1.30"}
}

test_misspelt_labels if {
	resolved("enforce", pinned, {"enforce": "", "enforce-version": "1.30"}) == {"restricted:latest"}
	resolved("audit", pinned, {"audit": "strict"}) == {"privileged:latest"}
}

test_warn_follows_a_stricter_enforce_label if {
	resolved("warn", pinned, {"enforce": "restricted"}) == {"restricted:v1.30"}
	resolved("warn", pinned, {"enforce": "restricted", "warn-version": "v1.2"}) == {"restricted:v1.2"}
	resolved("warn", pinned, {"enforce": "restricted", "warn": "baseline"}) == {"baseline:latest"}
	resolved("warn", pinned, {}) == {"privileged:latest"}
}
