# A volume that names a path or a server reaches past what the cluster hands out.
package regate.pod_security

restricted_volume_types := {
	"configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image",
	"persistentVolumeClaim", "projected", "secret",
}

finding contains {"level": volume_level(type), "msg": msg} if {
	some volume in pod.spec.volumes
	some type, source in volume
	type != "name"
	source != null
	not type in restricted_volume_types
	msg := sprintf(
		"replace the %s volume %q with another type, such as persistentVolumeClaim or emptyDir",
		[type, object.get(volume, "name", "")],
	)
}

volume_level(type) := "baseline" if {
	type == "hostPath"
} else := "restricted"
