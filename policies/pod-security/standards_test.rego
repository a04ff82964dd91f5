package regate.pod_security

# A pod that meets `restricted`, with fields of the pod and of its one container replaced.
sample(pod_fields, app_fields) := {"metadata": {"name": "web"}, "spec": object.union(
	{
		"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
		"containers": [object.union(sample_container, app_fields)],
	},
	pod_fields,
)}

sample_container := {
	"name": "app",
	"image": "app:1",
	"securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
}

with_spec(fields) := sample(fields, {})

with_context(fields) := sample({}, {"securityContext": fields})

with_annotation(key, value) := object.union(sample({}, {}), {"metadata": {"annotations": {key: value}}})

fixes(level, version, candidate) := {found.msg | some found in all; forbids({"level": level, "version": version}, found)} if {
	review := {"kind": {"group": "", "kind": "Pod"}, "object": candidate}
	all := finding with input.review as review
}

meets(level, version, candidate) if count(fixes(level, version, candidate)) == 0

breaks(level, version, candidate) if count(fixes(level, version, candidate)) == 1

test_sample_meets_restricted if meets("restricted", "latest", sample({}, {}))

test_privileged_allows_anything if meets("privileged", "latest", with_spec({"hostPID": true}))

test_restricted_includes_baseline if breaks("restricted", "latest", with_spec({"hostPID": true}))

test_future_version_is_the_latest if breaks("restricted", "v1.99", with_context({"runAsUser": 0}))

test_bare_pod_meets_only_baseline if {
	bare := {"spec": {"containers": [{"name": "app", "securityContext": null}]}}
	meets("baseline", "latest", bare)
	count(fixes("restricted", "latest", bare)) == 4
}

test_windows_is_spared_linux_settings_from_v1_25 if {
	windows := {"spec": {"os": {"name": "windows"}, "containers": [{"name": "app"}]}}
	breaks("restricted", "v1.25", windows)
	count(fixes("restricted", "v1.24", windows)) == 4
}
