package regate.flux_tenancy

roaming := creation("HelmRelease", {"targetNamespace": "bank", "storageNamespace": "bank", "kubeConfig": {}})

test_targets_are_free_by_default if admitted(roaming, {})

test_confined_target if denied(roaming, {"confineTargetNamespace": true})

test_confined_storage if denied(roaming, {"confineStorageNamespace": true})

test_forbidden_kube_config if denied(roaming, {"forbidKubeConfig": true})

test_confined_health_checks if {
	denied(creation("Kustomization", {"healthChecks": [{"namespace": "bank"}]}), {"confineTargetNamespace": true})
}

test_own_target if admitted(creation("HelmRelease", {"targetNamespace": "shop"}), {"confineTargetNamespace": true})
