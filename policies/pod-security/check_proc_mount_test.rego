package regate.pod_security

test_unmasked_proc if breaks("baseline", "latest", with_context({"procMount": "Unmasked"}))

test_user_namespace_unmasks_proc_only_at_baseline if {
	unmasked := sample({"hostUsers": false}, {"securityContext": {"procMount": "Unmasked"}})
	breaks("baseline", "v1.34", unmasked)
	meets("baseline", "v1.35", unmasked)
	breaks("restricted", "v1.35", unmasked)
}
