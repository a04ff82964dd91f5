# The Pod Security Standards, with defaults for namespaces that carry no label.
package regate.pod_security

violation contains {"msg": sprintf("violates PodSecurity %q: %s", [breach.standard, breach.fix])} if {
	some breach in enforced
}

violation contains {"msg": msg} if {
	unreadable_subresource
	not exemption
	msg := sprintf("PodSecurity cannot judge pods/%s: exempt this request, or change the pod itself", [subresource])
}

# A label that is already misspelt does not block other changes to its namespace.
violation contains {"msg": msg} if {
	writes
	kind == ["", "Namespace"]
	subresource == ""
	some msg in (label_errors(labels_of(input.review.object)) - label_errors(old_labels))
}

warning contains {"msg": would_violate(breach.standard, breach.fix)} if {
	count(enforced) == 0
	some breach in breaches_in("warn")
}

audit_annotations["exempt"] := exemption if concerned

audit_annotations["enforce-policy"] := concat(", ", {title(standard) | some standard in standards.enforce}) if {
	judged
	is_pod
}

audit_annotations["audit-violations"] := concat("; ", lines) if {
	lines := {would_violate(breach.standard, breach.fix) | some breach in breaches_in("audit")}
	count(lines) > 0
}

audit_annotations["error"] := concat("; ", errors) if {
	judged
	errors := label_errors(namespace_labels)
	count(errors) > 0
}

# A workload is only warned about: a mutation may yet bring its pods into line.
enforced contains breach if {
	is_pod
	some breach in breaches_in("enforce")
}

breaches_in(mode) := {{"standard": title(standard), "fix": found.msg} |
	judged
	some standard in standards[mode]
	standard.level != "privileged"
	some found in finding
	forbids(standard, found)
	not named_by_another(found, standard, mode)
}

# A fix that two standards ask for is named once.
named_by_another(found, standard, mode) if {
	input.parameters.labelsOnlyTighten
	some other in standards[mode]
	title(other) > title(standard)
	forbids(other, found)
}

would_violate(standard, fix) := sprintf("would violate PodSecurity %q: %s", [standard, fix])

namespace_labels := labels_of(object.get(input.review, "namespaceObject", {}))

old_labels := labels_of(input.review.oldObject) if {
	operation == "UPDATE"
} else := {}

labels_of(namespace) := labels if {
	labels := namespace.metadata.labels
	is_object(labels)
} else := {}
