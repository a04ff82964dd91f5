package regate.pod_security

test_container_cannot_undo_non_root if breaks("restricted", "v1.0", with_context({"runAsNonRoot": false}))

test_user_zero_is_forbidden_from_v1_23 if {
	meets("restricted", "v1.22", with_context({"runAsUser": 0}))
	breaks("restricted", "v1.23", with_context({"runAsUser": 0}))
}

test_root_in_a_user_namespace_is_allowed_from_v1_35 if {
	root := sample({"hostUsers": false}, {"securityContext": {"runAsUser": 0}})
	breaks("restricted", "v1.34", root)
	meets("restricted", "v1.35", root)
}
