package regate.pod_security

test_escalation_must_be_forbidden_from_v1_8 if {
	meets("restricted", "v1.7", with_context({"allowPrivilegeEscalation": null}))
	breaks("restricted", "v1.8", with_context({"allowPrivilegeEscalation": null}))
}
