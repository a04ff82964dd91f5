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

labelled_level(mode, labels) := level if {
	level := label(labels, mode)
	strictness[level]
} else := misspelt_level[mode] if {
	label(labels, mode)
} else := default_standard(mode).level

labelled_version(mode, labels, fallback) := version if {
	version := label(labels, version_key(mode))
	is_version(version)
} else := "latest" if {
	label(labels, version_key(mode))
} else := fallback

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
