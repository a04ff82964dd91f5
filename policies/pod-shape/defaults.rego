# METADATA
# description: >-
#   The values that mean the same as leaving a field out, as of Kubernetes 1.34. A field is named
#   without the positions and names of list items. Any other field counts, even when it is false
#   or empty: `automountServiceAccountToken: false` is not the same as none.
package regate.pod_shape.defaults

implied(_, null) := true

# Kubernetes cannot store an empty list.
implied(_, []) := true

implied(field, value) if value in table[field]

# A complete rule, which OPA computes once. It would search a partial one at every lookup.
table := {field: allowed | some field, allowed in by_field}

by_field[field] contains value if some [field, value] in entries

entries contains [field, value] if some field, value in filled_in

# The API server fills in an empty string as it does a missing one.
entries contains [field, ""] if {
	some field, value in filled_in
	is_string(value)
}

entries contains [field, value] if {
	some value, fields in dropped
	some field in fields
}

entries contains [concat(".", [handler, field]), value] if {
	some handler in array.concat(probes, ["container.lifecycle.postStart", "container.lifecycle.preStop"])
	some [field, value] in [
		["httpGet.path", "/"], ["httpGet.path", ""], ["httpGet.scheme", "HTTP"], ["httpGet.scheme", ""],
		["httpGet.host", ""], ["tcpSocket.host", ""], ["grpc.service", ""],
	]
}

entries contains [concat(".", [probe, field]), value] if {
	some probe in probes
	some field, standard in {
		"initialDelaySeconds": 0, "timeoutSeconds": 1, "periodSeconds": 10,
		"successThreshold": 1, "failureThreshold": 3,
	}
	some value in [0, standard]
}

entries contains [concat(".", [reference, field]), value] if {
	some reference in ["env.valueFrom", "volume.downwardAPI.items", "volume.projected.sources.downwardAPI.items"]
	some [field, value] in [
		["fieldRef.apiVersion", "v1"], ["fieldRef.apiVersion", ""],
		["resourceFieldRef.divisor", "0"], ["resourceFieldRef.containerName", ""],
	]
}

entries contains [concat(".", ["volume", source, "readOnly"]), false] if {
	some source in [
		"awsElasticBlockStore", "azureDisk", "azureFile", "cephfs", "cinder", "fc", "flexVolume",
		"gcePersistentDisk", "glusterfs", "iscsi", "nfs", "persistentVolumeClaim", "portworxVolume",
		"quobyte", "rbd", "scaleIO", "storageos",
	]
}

probes := ["container.livenessProbe", "container.readinessProbe", "container.startupProbe"]

filled_in := {
	"container.ports.protocol": "TCP",
	"container.terminationMessagePath": "/dev/termination-log",
	"container.terminationMessagePolicy": "File",
	"env.valueFrom.fileKeyRef.optional": false,
	"spec.dnsPolicy": "ClusterFirst",
	"spec.enableServiceLinks": true,
	"spec.preemptionPolicy": "PreemptLowerPriority",
	"spec.priority": 0,
	"spec.restartPolicy": "Always",
	"spec.schedulerName": "default-scheduler",
	"spec.serviceAccountName": "default",
	"spec.terminationGracePeriodSeconds": 30,
	"volume.azureDisk.cachingMode": "ReadWrite",
	"volume.azureDisk.fsType": "ext4",
	"volume.azureDisk.kind": "Shared",
	"volume.configMap.defaultMode": 420,
	"volume.downwardAPI.defaultMode": 420,
	"volume.ephemeral.volumeClaimTemplate.spec.volumeMode": "Filesystem",
	"volume.hostPath.type": "",
	"volume.iscsi.iscsiInterface": "default",
	"volume.projected.defaultMode": 420,
	"volume.projected.sources.serviceAccountToken.expirationSeconds": 3600,
	"volume.rbd.keyring": "/etc/ceph/keyring",
	"volume.rbd.pool": "rbd",
	"volume.rbd.user": "admin",
	"volume.scaleIO.fsType": "xfs",
	"volume.scaleIO.storageMode": "ThinProvisioned",
	"volume.secret.defaultMode": 420,
}

dropped := {
	false: [
		"container.stdin", "container.stdinOnce", "container.tty", "container.volumeMounts.readOnly",
		"spec.hostIPC", "spec.hostNetwork", "spec.hostPID",
		"volume.iscsi.chapAuthDiscovery", "volume.iscsi.chapAuthSession", "volume.scaleIO.sslEnabled",
	],
	0: ["container.ports.hostPort", "volume.awsElasticBlockStore.partition", "volume.gcePersistentDisk.partition"],
	"": [
		"container.envFrom.prefix", "container.ports.hostIP", "container.ports.name",
		"container.resources.claims.request", "container.volumeMounts.subPath",
		"container.volumeMounts.subPathExpr", "container.workingDir",
		"container.securityContext.seLinuxOptions.level", "container.securityContext.seLinuxOptions.role",
		"container.securityContext.seLinuxOptions.type", "container.securityContext.seLinuxOptions.user",
		"spec.securityContext.seLinuxOptions.level", "spec.securityContext.seLinuxOptions.role",
		"spec.securityContext.seLinuxOptions.type", "spec.securityContext.seLinuxOptions.user",
		"spec.hostname", "spec.imagePullSecrets", "spec.nodeName", "spec.priorityClassName",
		"spec.serviceAccount", "spec.subdomain", "spec.tolerations.effect", "spec.tolerations.key",
		"spec.tolerations.operator", "spec.tolerations.value",
		"volume.emptyDir.medium", "volume.projected.sources.serviceAccountToken.audience",
	],
	{}: array.concat(
		[
			"container.lifecycle", "container.resources", "container.resources.limits",
			"container.resources.requests", "container.securityContext", "metadata", "metadata.annotations",
			"spec", "spec.affinity", "spec.affinity.nodeAffinity", "spec.affinity.podAffinity",
			"spec.affinity.podAntiAffinity", "spec.dnsConfig", "spec.nodeSelector", "spec.overhead",
			"spec.resources", "spec.resources.limits", "spec.resources.requests", "spec.securityContext",
			"volume.csi.volumeAttributes", "volume.ephemeral.volumeClaimTemplate.metadata",
			"volume.ephemeral.volumeClaimTemplate.metadata.annotations",
			"volume.ephemeral.volumeClaimTemplate.metadata.labels",
			"volume.ephemeral.volumeClaimTemplate.spec.resources.limits", "volume.flexVolume.options",
		],
		[concat(".", [selector, "matchLabels"]) | some selector in selectors],
	),
}

selectors contains "spec.topologySpreadConstraints.labelSelector"

selectors contains "volume.ephemeral.volumeClaimTemplate.spec.selector"

selectors contains concat(".", ["spec.affinity", kind, term, selector]) if {
	some kind in ["podAffinity", "podAntiAffinity"]
	some term in [
		"requiredDuringSchedulingIgnoredDuringExecution",
		"preferredDuringSchedulingIgnoredDuringExecution.podAffinityTerm",
	]
	some selector in ["labelSelector", "namespaceSelector"]
}
