# Without a seccomp profile, every system call of the kernel is in reach.
package regate.pod_security

# Before v1.19 a profile was an annotation.
seccomp_annotations contains "seccomp.security.alpha.kubernetes.io/pod"

seccomp_annotations contains concat("/", ["container.seccomp.security.alpha.kubernetes.io", container.spec.name]) if {
	some container in containers
}

finding contains {"level": "baseline", "before": 19, "msg": msg} if {
	some key, value in pod.metadata.annotations
	key in seccomp_annotations
	not value in {"runtime/default", "docker/default"}
	not startswith(value, "localhost/")
	msg := sprintf("set the annotation %s to runtime/default or localhost/<profile>", [key])
}

finding contains {"level": "baseline", "since": 19, "msg": msg} if {
	some holder in pod_and_containers
	has_seccomp_profile(holder.spec)
	not confining(holder.spec.securityContext.seccompProfile)
	msg := sprintf("set securityContext.seccompProfile.type to RuntimeDefault or Localhost in %s", [holder.who])
}

finding contains linux_only({"level": "restricted", "since": 19, "msg": msg}) if {
	not has_seccomp_profile(pod.spec)
	some container in containers
	not has_seccomp_profile(container.spec)
	msg := sprintf(
		"set securityContext.seccompProfile.type to RuntimeDefault or Localhost in the pod or in %s",
		[container.who],
	)
}

has_seccomp_profile(spec) if spec.securityContext.seccompProfile != null

confining(profile) if profile.type in {"RuntimeDefault", "Localhost"}
