package regate.pod_security

test_selinux_role if breaks("baseline", "latest", with_context({"seLinuxOptions": {"role": "sysadm_r"}}))

test_selinux_level if meets("baseline", "latest", with_context({"seLinuxOptions": {"level": "s0", "type": ""}}))

test_container_engine_type_is_allowed_from_v1_31 if {
	engine := with_context({"seLinuxOptions": {"type": "container_engine_t"}})
	breaks("baseline", "v1.30", engine)
	meets("baseline", "v1.31", engine)
}
