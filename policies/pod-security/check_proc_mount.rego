# The default masks over /proc hide what would expose the node.
package regate.pod_security

unmasked_proc contains sprintf("remove securityContext.procMount from %s", [container.who]) if {
	some container in containers
	mount := container.spec.securityContext.procMount
	not mount in {"Default", null}
}

finding contains host_users_only({"level": "baseline", "msg": msg}) if some msg in unmasked_proc

finding contains {"level": "restricted", "msg": msg} if some msg in unmasked_proc
