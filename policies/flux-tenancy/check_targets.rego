# Where the manifests go. The service account's rights already limit that, so these checks are optional.
package regate.flux_tenancy

targets contains ["targetNamespace", spec.targetNamespace] if input.parameters.confineTargetNamespace

targets contains ["healthChecks", check.namespace] if {
	input.parameters.confineTargetNamespace
	some check in spec.healthChecks
}

targets contains ["storageNamespace", spec.storageNamespace] if input.parameters.confineStorageNamespace

violation contains {"msg": msg} if {
	applies_manifests
	some [field, namespace] in targets
	foreign(namespace)
	msg := sprintf("spec.%s names the namespace %s: name this object's own, or leave it out", [field, namespace])
}

violation contains {"msg": "remove spec.kubeConfig: tenants may apply only to this cluster"} if {
	input.parameters.forbidKubeConfig
	applies_manifests
	spec.kubeConfig != null
}
