# Unless it is forbidden, a setuid program gains what its parent lacked.
package regate.pod_security

finding contains linux_only({"level": "restricted", "since": 8, "msg": msg}) if {
	some container in containers
	not forbids_escalation(container.spec)
	msg := sprintf("set securityContext.allowPrivilegeEscalation to false in %s", [container.who])
}

forbids_escalation(spec) if spec.securityContext.allowPrivilegeEscalation == false
