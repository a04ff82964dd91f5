# An SELinux user, role or type of its own choosing lets a container out of its confinement.
package regate.pod_security

selinux_types := {"container_t", "container_init_t", "container_kvm_t"}

finding contains {"level": "baseline", "msg": msg} if {
	some holder in pod_and_containers
	some field in ["user", "role"]
	filled_in(holder.spec.securityContext.seLinuxOptions[field])
	msg := sprintf("remove securityContext.seLinuxOptions.%s from %s", [field, holder.who])
}

finding contains object.union({"level": "baseline", "msg": msg}, selinux_type_window(type)) if {
	some holder in pod_and_containers
	type := holder.spec.securityContext.seLinuxOptions.type
	filled_in(type)
	not type in selinux_types
	msg := sprintf("remove securityContext.seLinuxOptions.type %q from %s, or use container_t", [type, holder.who])
}

selinux_type_window(type) := {"before": 31} if {
	type == "container_engine_t"
} else := {}
