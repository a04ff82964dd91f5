# The default masks over /proc hide what would expose the node.
package regate.pod_security

finding contains host_users_only({"level": "baseline", "always_at": "restricted", "msg": msg}) if {
	some container in containers
	mount := container.spec.securityContext.procMount
	not mount in {"Default", null}
	msg := sprintf("remove securityContext.procMount from %s", [container.who])
}
