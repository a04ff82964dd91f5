# Each Linux capability is a piece of root.
package regate.pod_security

baseline_capabilities := {
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
	"NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

finding contains {"level": "baseline", "msg": remove_capability(name, container)} if {
	some container in containers
	some name in container.spec.securityContext.capabilities.add
	not name in baseline_capabilities
}

finding contains linux_only({"level": "restricted", "since": 22, "msg": msg}) if {
	some container in containers
	some name in container.spec.securityContext.capabilities.add
	name in baseline_capabilities
	name != "NET_BIND_SERVICE"
	msg := remove_capability(name, container)
}

finding contains linux_only({"level": "restricted", "since": 22, "msg": msg}) if {
	some container in containers
	not drops_all(container.spec)
	msg := sprintf(`set securityContext.capabilities.drop to ["ALL"] in %s`, [container.who])
}

drops_all(spec) if "ALL" in spec.securityContext.capabilities.drop

remove_capability(name, container) := sprintf(
	"remove %q from securityContext.capabilities.add in %s",
	[name, container.who],
)
