# Root in a container is root on the node, once it gets out.
package regate.pod_security

finding contains host_users_only({"level": "restricted", "msg": msg}) if {
	some holder in pod_and_containers
	sets_non_root(holder.spec)
	holder.spec.securityContext.runAsNonRoot != true
	msg := sprintf("set securityContext.runAsNonRoot to true in %s", [holder.who])
}

finding contains host_users_only({"level": "restricted", "msg": msg}) if {
	not sets_non_root(pod.spec)
	some container in containers
	not sets_non_root(container.spec)
	msg := sprintf("set securityContext.runAsNonRoot to true in the pod or in %s", [container.who])
}

finding contains host_users_only({"level": "restricted", "since": 23, "msg": msg}) if {
	some holder in pod_and_containers
	holder.spec.securityContext.runAsUser == 0
	msg := sprintf("set securityContext.runAsUser to a user other than 0 in %s", [holder.who])
}

sets_non_root(spec) if spec.securityContext.runAsNonRoot != null
