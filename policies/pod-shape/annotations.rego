# METADATA
# description: Which paths are annotations, which of those a runtime reads, and which a glob covers.
package regate.pod_shape.annotations

import data.regate.pod_shape.patterns

is_annotation(path) if strings.any_prefix_match(path, ["metadata.annotations.", "metadata.annotations["])

key(path) := trim(trim_prefix(path, "metadata.annotations"), `.["]`)

# An update may set it, unless the pod's shape speaks of it.
free(path) if {
	is_annotation(path)
	not strings.any_prefix_match(path, runtime_paths)
}

# These are read when the pod starts, so adding one to a pending pod changes what will run.
runtime_keys := {
	"cdi.k8s.io/*", "container.apparmor.security.beta.kubernetes.io/*",
	"container.seccomp.security.alpha.kubernetes.io/*", "seccomp.security.alpha.kubernetes.io/*",
	"dev.gvisor.*", "io.containerd.*", "io.katacontainers.*", "io.kubernetes.cri*", "kubernetes.io/config.*",
	"k8s.v1.cni.cncf.io/networks", "v1.multus-cni.io/*",
}

runtime_paths := [trim_suffix(sprintf(`metadata.annotations["%s"]`, [each]), `*"]`) | some each in runtime_keys]

# Never one that a runtime reads: that has to be named.
covers(wildcard, path) if {
	free(path)
	patterns.glob_matches(wildcard, key(path))
}

covered(wildcards, fields) := {path |
	count(wildcards) > 0
	some path, _ in fields
	is_annotation(path)
	some wildcard in wildcards
	covers(wildcard, path)
}
