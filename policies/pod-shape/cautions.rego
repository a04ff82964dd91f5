# METADATA
# description: What `regate shape register` warns of, where a shape admits more than it seems to.
package regate.pod_shape.cautions

import data.regate.pod_shape.matching
import data.regate.pod_shape.patterns

# A pod that leaves this value out is confined less.
confines(path) if {
	not startswith(path, "metadata.")
	some field in [
		`\.(subPath|subPathExpr|readOnly|recursiveReadOnly|hostIP|sizeLimit|serviceAccountToken\.audience)$`,
		`\.securityContext\.(runAs|readOnlyRoot|allowPrivilege|capabilities\.drop|seccomp|appArmor|seLinuxOptions)`,
		`\.resources\.limits[.\[]`,
		`^spec\.(automountServiceAccountToken|runtimeClassName|hostUsers|activeDeadlineSeconds)$`,
		`^spec\.(nodeSelector|affinity\.nodeAffinity\.required)`,
		`^spec\.tolerations\[\d+\]\.(key|effect|tolerationSeconds)$`,
	]
	regex.match(field, path)
}

# The paths that vary, and for which the baseline standard forbids some values.
beyond_baseline(shape) := {path |
	some path, _ in object.union(shape.vary, matching.required(shape))
	some field in [
		`^spec\.host(Network|PID|IPC)$|\.hostPath\.path$|\.hostPort$|\.(httpGet|tcpSocket)\.host$`,
		`\.securityContext\.(privileged|procMount|capabilities\.add|sysctls.*name|windowsOptions\.hostProcess)`,
		`\.securityContext\.((seccomp|appArmor)Profile\.type|seLinuxOptions\.(type|user|role))$`,
		`^metadata\.annotations\["container\.apparmor\.`,
	]
	regex.match(field, path)
}

# The names that only one group has, so that it is bound to nothing.
lone_groups(shape) := {name |
	names := [each | some pattern in matching.required(shape); some each in patterns.group_names(pattern)]
	some name in names
	not name in {"", "namespace"}
	count([each | some each in names; each == name]) == 1
}

# The required paths at which the template itself has no value that matches.
unmet(shape, form) := object.keys(matching.required(shape)) - object.keys(matching.captures(shape, form.fields))

# The other shapes that admit this form's pods without what its shape asks of them.
looser(others, form, shape) := {each.name |
	some each in others
	expanded := matching.expanded(each, form.fields)
	asks_less(expanded, shape)
	matching.unvaried(expanded, form.fields) == each.fields
}

asks_less(other, shape) if {
	shape.namespaces
	not other.namespaces
}

asks_less(other, shape) if {
	some path, _ in shape.require
	other.vary[path]
}
