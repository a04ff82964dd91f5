# A privileged container, or a Windows host process, has the run of its node.
package regate.pod_security

finding contains {"level": "baseline", "msg": msg} if {
	some container in containers
	switched_on(container.spec.securityContext.privileged)
	msg := sprintf("remove securityContext.privileged from %s", [container.who])
}

finding contains {"level": "baseline", "msg": msg} if {
	some holder in pod_and_containers
	switched_on(holder.spec.securityContext.windowsOptions.hostProcess)
	msg := sprintf("remove securityContext.windowsOptions.hostProcess from %s", [holder.who])
}
