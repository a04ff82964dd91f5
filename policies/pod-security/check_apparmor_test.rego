package regate.pod_security

test_apparmor_field if {
	meets("baseline", "v1.0", with_context({"appArmorProfile": {"type": "Localhost"}}))
	breaks("baseline", "v1.0", with_context({"appArmorProfile": {"type": "Unconfined"}}))
}

test_apparmor_annotation if {
	key := "container.apparmor.security.beta.kubernetes.io/app"
	meets("baseline", "latest", with_annotation(key, "localhost/app"))
	breaks("baseline", "latest", with_annotation(key, "unconfined"))
}
