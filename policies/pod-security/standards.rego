# Picks the findings that break one level at one version.
package regate.pod_security

# Each check_*.rego adds to `finding`, whatever the level. A finding has a `level` and a `msg`. If it
# holds only from some minor version of Kubernetes it has `since`, and if only up to one, `before`.
# One with `always_at` holds at that level in every version.

strictness := {"privileged": 0, "baseline": 1, "restricted": 2}

forbids(standard, found) if {
	standard.level in levels_from[found.level]
	reaches(standard.version, object.get(found, "since", 0))
	not has_lapsed(found, standard.version)
}

forbids(standard, found) if standard.level == found.always_at

levels_from := {"baseline": {"baseline", "restricted"}, "restricted": {"restricted"}}

has_lapsed(found, version) if reaches(version, found.before)

reaches(_, 0)

reaches("latest", _)

reaches(version, minor) if to_number(trim_prefix(version, "v1.")) >= minor

# From v1.25, a Windows pod is spared what only Linux can do.
linux_only(found) := object.union(found, {"before": 25}) if {
	on_windows
} else := found

# From v1.35, root inside a user namespace no longer counts as root.
host_users_only(found) := object.union(found, {"before": 35}) if {
	in_user_namespace
} else := found

title(standard) := concat(":", [standard.level, standard.version])
