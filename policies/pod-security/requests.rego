# Which requests are judged, and which are exempt.
package regate.pod_security

operation := object.get(input.review, "operation", "")

subresource := object.get(input.review, "subResource", "")

writes if not operation in {"DELETE", "CONNECT"}

# A subresource that is not listed is judged, so one that Kubernetes adds later is no way around.
harmless_subresources := {"attach", "binding", "eviction", "exec", "log", "portforward", "proxy", "status"}

concerns_pod if {
	writes
	is_pod
	not subresource in harmless_subresources
	not keeps_its_containers
}

concerns_workload if {
	writes
	template_paths[kind]
	subresource == ""
	pod.spec
}

unreadable_subresource if {
	writes
	input.review.resource.resource == "pods"
	object.get(input.review.resource, "group", "") == ""
	not is_pod
	not subresource in harmless_subresources
}

# A pod that is already there can still be labelled, resized and released by its finalizers.
keeps_its_containers if {
	operation == "UPDATE"
	images(input.review.object.spec) == images(input.review.oldObject.spec)
}

images(spec) := {[field, object.get(container, "name", ""), object.get(container, "image", "")] |
	some field in container_fields
	some container in spec[field]
}

exemption := "namespace" if {
	input.review.namespace in input.parameters.exemptions.namespaces
} else := "user" if {
	input.review.userInfo.username in input.parameters.exemptions.usernames
} else := "group" if {
	some group in input.review.userInfo.groups
	group in input.parameters.exemptions.groups
} else := "runtimeClass" if {
	some spelling in ["runtimeClasses", "runtimeClassNames"]
	pod.spec.runtimeClassName in input.parameters.exemptions[spelling]
}

concerned if concerns_pod

concerned if concerns_workload

judged if {
	concerned
	not exemption
}
