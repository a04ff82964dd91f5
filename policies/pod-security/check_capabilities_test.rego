package regate.pod_security

adding(name) := with_context({"capabilities": {"add": [name]}})

test_dangerous_capability_is_named_once if {
	breaks("baseline", "latest", adding("NET_RAW"))
	breaks("restricted", "latest", adding("NET_RAW"))
}

test_common_capability_is_restricted_from_v1_22 if {
	meets("restricted", "v1.21", adding("CHOWN"))
	breaks("restricted", "v1.22", adding("CHOWN"))
}

test_binding_low_ports if meets("restricted", "latest", adding("NET_BIND_SERVICE"))

test_drop_is_case_sensitive if breaks("restricted", "latest", with_context({"capabilities": {"drop": ["all"]}}))
