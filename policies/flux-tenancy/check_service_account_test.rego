package regate.flux_tenancy

test_service_account if admitted(creation("HelmRelease", {}), {})

test_empty_service_account if denied(creation("HelmRelease", {"serviceAccountName": ""}), {})

test_null_service_account if denied(creation("Kustomization", {"serviceAccountName": null}), {})

test_no_spec if denied(json.remove(creation("Kustomization", {}), ["object/spec"]), {})

test_other_kinds_need_no_service_account if admitted(creation("Alert", {"serviceAccountName": ""}), {})
