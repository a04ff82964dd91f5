package regate.pod_security

tuning(name) := with_spec({"securityContext": {"sysctls": [{"name": name, "value": "1"}]}})

test_unsafe_sysctl if breaks("baseline", "latest", tuning("kernel.msgmax"))

test_sysctl_that_became_safe if {
	breaks("baseline", "v1.31", tuning("net.ipv4.tcp_rmem"))
	meets("baseline", "v1.32", tuning("net.ipv4.tcp_rmem"))
}
