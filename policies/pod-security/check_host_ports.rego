# A host port takes traffic that was meant for the node.
package regate.pod_security

finding contains {"level": "baseline", "msg": msg} if {
	some container in containers
	some port in container.spec.ports
	number := port.hostPort
	not number in {0, null}
	msg := sprintf("remove hostPort %v from %s, and use a Service", [number, container.who])
}
