# Without a service account of its own, a tenant's manifests are applied with the controller's rights.
package regate.flux_tenancy

violation contains {"msg": "set spec.serviceAccountName to the service account that Flux is to apply this as"} if {
	applies_manifests
	not names_service_account
}

names_service_account if {
	is_string(spec.serviceAccountName)
	spec.serviceAccountName != ""
}
