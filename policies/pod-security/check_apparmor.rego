# A pod may choose another AppArmor profile, but not go without.
package regate.pod_security

finding contains {"level": "baseline", "msg": msg} if {
	some holder in pod_and_containers
	profile := holder.spec.securityContext.appArmorProfile
	profile != null
	not confining(profile)
	msg := sprintf("set securityContext.appArmorProfile.type to RuntimeDefault or Localhost in %s", [holder.who])
}

finding contains {"level": "baseline", "msg": msg} if {
	some key, value in pod.metadata.annotations
	startswith(key, "container.apparmor.security.beta.kubernetes.io/")
	filled_in(value)
	value != "runtime/default"
	not startswith(value, "localhost/")
	msg := sprintf("set the annotation %s to runtime/default or localhost/<profile>", [key])
}
