package regate.pod_security

test_privileged_ephemeral_container if {
	debugger := {"name": "debug", "securityContext": {"privileged": true}}
	found := fixes("baseline", "latest", with_spec({"ephemeralContainers": [debugger]}))
	found == {`remove securityContext.privileged from container "debug"`}
}

test_privileged_container_without_a_name if {
	breaks("baseline", "latest", with_spec({"containers": [{"securityContext": {"privileged": true}}]}))
}

test_host_process if breaks("baseline", "latest", with_context({"windowsOptions": {"hostProcess": true}}))
