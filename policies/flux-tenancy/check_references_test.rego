package regate.flux_tenancy

theirs := {"kind": "GitRepository", "namespace": "bank", "name": "apps"}

sharing := {"sharedSources": [theirs]}

test_foreign_source if {
	found := messages(creation("Kustomization", {"sourceRef": theirs}), {})
	found == {"spec.sourceRef refers to bank/apps: refer to an object in this namespace, or have it added to sharedSources"}
}

test_own_or_omitted_namespace if {
	own := [{"name": "a"}, {"name": "b", "namespace": ""}, {"name": "c", "namespace": "shop"}]
	admitted(creation("Kustomization", {"dependsOn": own}), {})
}

test_chart_source if denied(creation("HelmRelease", {"chart": {"spec": {"sourceRef": theirs}}}), {})

test_chart_ref if denied(creation("HelmRelease", {"chartRef": theirs}), {})

test_image_repository if denied(creation("ImagePolicy", {"imageRepositoryRef": theirs}), {})

test_generator_sources if denied(creation("ArtifactGenerator", {"sources": [{"name": "own"}, theirs]}), {})

test_generator_artifacts if denied(creation("ArtifactGenerator", {"artifacts": [theirs]}), sharing)

test_shared_source if admitted(creation("Kustomization", {"sourceRef": theirs}), sharing)

test_sharing_names_one_kind if {
	denied(creation("Kustomization", {"sourceRef": object.union(theirs, {"kind": "Bucket"})}), sharing)
}

test_shared_source_is_only_to_be_read if {
	denied(creation("ImageUpdateAutomation", {"sourceRef": theirs}), sharing)
	denied(creation("Receiver", {"resources": [theirs]}), sharing)
	denied(creation("Alert", {"eventSources": [theirs]}), sharing)
	denied(creation("Kustomization", {"dependsOn": [theirs]}), sharing)
}
