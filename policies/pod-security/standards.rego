# Picks the findings that break one level at one version.
package regate.pod_security

# Each check_*.rego adds to `finding`, whatever the level. A finding has a `level` and a `msg`. If it
# holds only from some minor version of Kubernetes it has `since`, and if only up to one, `before`.

strictness := {"privileged": 0, "baseline": 1, "restricted": 2}

breaches(standard) := {found.msg |
	standard.level != "privileged"
	some found in finding
	strictness[found.level] <= strictness[standard.level]
	holds_at(found, minor(standard.version))
}

holds_at(found, version) if {
	object.get(found, "since", 0) <= version
	version < object.get(found, "before", version + 1)
}

minor(version) := 1000000 if {
	version == "latest"
} else := to_number(trim_prefix(version, "v1."))

# From v1.25, a Windows pod is spared what only Linux can do.
linux_only(found) := object.union(found, {"before": 25}) if {
	on_windows
} else := found

# From v1.35, root inside a user namespace no longer counts as root.
host_users_only(found) := object.union(found, {"before": 35}) if {
	in_user_namespace
} else := found

title(standard) := concat(":", [standard.level, standard.version])
