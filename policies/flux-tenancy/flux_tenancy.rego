# Keeps a tenant's Flux objects in their namespace. template.yaml says the same in CEL; change the two together.
package regate.flux_tenancy

group := input.review.kind.group

kind := input.review.kind.kind

spec := input.review.object.spec

own_namespace := namespace if {
	namespace := input.review.namespace
	namespace != ""
} else := object.get(input.review.object, ["metadata", "namespace"], "")

judged if {
	endswith(group, ".fluxcd.io")
	not object.get(input.review, "operation", "") in {"DELETE", "CONNECT"}
	not input.review.subResource == "status"
	not being_released
}

# Flux holds its objects with a finalizer, which has to come off even if the object breaks a rule.
being_released if {
	input.review.operation == "UPDATE"
	input.review.oldObject.metadata.deletionTimestamp != null
	spec == input.review.oldObject.spec
}

# The two kinds that apply manifests to a cluster.
applies_manifests if {
	judged
	[group, kind] in {
		["kustomize.toolkit.fluxcd.io", "Kustomization"],
		["helm.toolkit.fluxcd.io", "HelmRelease"],
	}
}

# An omitted namespace means the object's own.
foreign(namespace) if not namespace in {own_namespace, "", null}
