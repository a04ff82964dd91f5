# A probe or hook with a host makes the kubelet call wherever the pod says.
package regate.pod_security

handler_paths := [
	["livenessProbe"],
	["readinessProbe"],
	["startupProbe"],
	["lifecycle", "postStart"],
	["lifecycle", "preStop"],
]

finding contains {"level": "baseline", "since": 34, "msg": msg} if {
	some container in containers
	some path in handler_paths
	handler := object.get(container.spec, path, {})
	some action in ["httpGet", "tcpSocket"]
	filled_in(handler[action].host)
	msg := sprintf("remove %s.%s.host from %s", [concat(".", path), action, container.who])
}
