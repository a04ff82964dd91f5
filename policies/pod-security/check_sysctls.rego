# Only a sysctl that is confined to the pod is safe to set.
package regate.pod_security

sysctl_safe_since := {
	"kernel.shm_rmid_forced": 0,
	"net.ipv4.ip_local_port_range": 0,
	"net.ipv4.ip_unprivileged_port_start": 0,
	"net.ipv4.ping_group_range": 0,
	"net.ipv4.tcp_syncookies": 0,
	"net.ipv4.ip_local_reserved_ports": 27,
	"net.ipv4.tcp_fin_timeout": 29,
	"net.ipv4.tcp_keepalive_intvl": 29,
	"net.ipv4.tcp_keepalive_probes": 29,
	"net.ipv4.tcp_keepalive_time": 29,
	"net.ipv4.tcp_rmem": 32,
	"net.ipv4.tcp_wmem": 32,
	"net.ipv4.tcp_notsent_lowat": 37,
	"net.ipv4.tcp_slow_start_after_idle": 37,
}

finding contains object.union({"level": "baseline", "msg": msg}, sysctl_window(name)) if {
	some sysctl in pod.spec.securityContext.sysctls
	name := object.get(sysctl, "name", "")
	msg := sprintf("remove %q from spec.securityContext.sysctls", [name])
}

sysctl_window(name) := {"before": version} if {
	version := sysctl_safe_since[name]
} else := {}
