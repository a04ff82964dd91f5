# The standard of each mode, from the defaults and the namespace's labels.
package regate.pod_security

modes := ["enforce", "audit", "warn"]

label_prefix := "pod-security.kubernetes.io/"

# The standards that a pod must meet in each mode. A later version forbids some things and allows
# others, so the only sure way to tighten is to apply the default as well.
standards[mode] := {labelled(mode, namespace_labels)} | floor(mode) if some mode in modes

floor(mode) := {default_standard(mode)} if {
	input.parameters.labelsOnlyTighten
} else := set()

default_standard(mode) := {
	"level": default_setting(mode, "privileged"),
	"version": default_setting(version_key(mode), "latest"),
}

default_setting(key, fallback) := value if {
	value := input.parameters.defaults[key]
	filled_in(value)
} else := fallback

version_key(mode) := concat("-", [mode, "version"])

label(labels, key) := labels[concat("", [label_prefix, key])]

# A namespace that enforces more than the default warns about is warned about what it enforces.
labelled(mode, labels) := {"level": level, "version": version} if {
	mode == "warn"
	not label(labels, "warn")
	level := label(labels, "enforce")
	strictness[level] > strictness[default_standard("warn").level]
	version := labelled_version("warn", labels, labelled_version("enforce", labels, default_standard("enforce").version))
} else := {
	"level": labelled_level(mode, labels),
	"version": labelled_version(mode, labels, default_standard(mode).version),
}

misspelt_level := {"enforce": "restricted", "audit": "privileged", "warn": "privileged"}

# Lookups in place of `else` keep the policy that `export vap --from-rego` writes small.
labelled_level(mode, labels) := object.get(
	{level: level | some level, _ in strictness},
	label_or(labels, mode, default_standard(mode).level),
	misspelt_level[mode],
)

labelled_version(mode, labels, fallback) := version if {
	version := label_or(labels, version_key(mode), fallback)
	is_version(version)
} else := "latest"

label_or(labels, key, fallback) := object.get(labels, concat("", [label_prefix, key]), fallback)

is_version(text) if regex.match(`^(latest|v1\.(0|[1-9][0-9]*))$`, text)

label_errors(labels) := level_errors(labels) | version_errors(labels)

level_errors(labels) := {msg |
	some mode in modes
	level := label(labels, mode)
	not strictness[level]
	msg := sprintf("set the label %s%s to privileged, baseline or restricted, not %q", [label_prefix, mode, level])
}

version_errors(labels) := {msg |
	some mode in modes
	version := label(labels, version_key(mode))
	not is_version(version)
	msg := sprintf("set the label %s%s-version to latest or v1.<minor>, not %q", [label_prefix, mode, version])
}
