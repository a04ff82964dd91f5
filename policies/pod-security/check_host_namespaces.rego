# A pod in a namespace of the node sees the node's traffic, processes or memory.
package regate.pod_security

finding contains {"level": "baseline", "msg": sprintf("remove spec.%s", [field])} if {
	some field in ["hostNetwork", "hostPID", "hostIPC"]
	switched_on(pod.spec[field])
}
