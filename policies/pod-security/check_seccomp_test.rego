package regate.pod_security

test_seccomp_annotation_counts_before_v1_19 if {
	unconfined := with_annotation("container.seccomp.security.alpha.kubernetes.io/app", "unconfined")
	breaks("baseline", "v1.18", unconfined)
	meets("baseline", "v1.19", unconfined)
}

test_container_cannot_undo_the_pods_profile if {
	breaks("baseline", "v1.19", with_context({"seccompProfile": {"type": "Unconfined"}}))
}

test_profile_may_be_set_on_each_container if {
	bare := {"securityContext": {"seccompProfile": null}}
	breaks("restricted", "latest", with_spec(bare))
	meets("restricted", "latest", sample(bare, {"securityContext": {"seccompProfile": {"type": "Localhost"}}}))
}
