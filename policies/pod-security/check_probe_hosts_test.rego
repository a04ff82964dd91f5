package regate.pod_security

test_hook_host_is_forbidden_from_v1_34 if {
	hooked := sample({}, {"lifecycle": {"preStop": {"tcpSocket": {"host": "db"}}}})
	meets("baseline", "v1.33", hooked)
	breaks("baseline", "v1.34", hooked)
}

test_empty_probe_host if meets("baseline", "latest", sample({}, {"startupProbe": {"httpGet": {"host": ""}}}))
