package regate.flux_tenancy

groups := {
	"Alert": "notification.toolkit.fluxcd.io",
	"ArtifactGenerator": "source.extensions.fluxcd.io",
	"HelmRelease": "helm.toolkit.fluxcd.io",
	"ImagePolicy": "image.toolkit.fluxcd.io",
	"ImageUpdateAutomation": "image.toolkit.fluxcd.io",
	"Kustomization": "kustomize.toolkit.fluxcd.io",
	"Receiver": "notification.toolkit.fluxcd.io",
}

creation(of, fields) := {
	"kind": {"group": groups[of], "kind": of},
	"operation": "CREATE",
	"namespace": "shop",
	"object": {"spec": object.union({"serviceAccountName": "deployer"}, fields)},
}

messages(review, parameters) := {each.msg | some each in found} if {
	found := violation with input.review as review with input.parameters as parameters
}

admitted(review, parameters) if count(messages(review, parameters)) == 0

denied(review, parameters) if count(messages(review, parameters)) == 1

unaccounted := creation("Kustomization", {"serviceAccountName": ""})

test_kustomization_file_is_not_flux if {
	admitted(object.union(unaccounted, {"kind": {"group": "kustomize.config.k8s.io"}}), {})
}

test_deletion if admitted(object.union(unaccounted, {"operation": "DELETE"}), {})

test_status if admitted(object.union(unaccounted, {"operation": "UPDATE", "subResource": "status"}), {})

test_terminating_object_can_be_released_but_not_changed if {
	old := object.union(unaccounted.object, {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})
	update := object.union(unaccounted, {"operation": "UPDATE", "oldObject": old})
	admitted(update, {})
	denied(object.union(update, {"object": {"spec": {"path": "./other"}}}), {})
}
