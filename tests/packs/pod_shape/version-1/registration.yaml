# Written by `regate shape register`. To add shapes, give it this file with the others.
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: PodShape
metadata:
  name: pod-shapes
spec:
  match:
    kinds:
    - apiGroups:
      - ""
      kinds:
      - Pod
  parameters:
    index:
      annotations:
        metadata.annotations["container.apparmor.security.beta.kubernetes.io/main"]: true
        metadata.annotations["container.apparmor.security.beta.kubernetes.io/side"]: true
        metadata.annotations["example.com/team"]: true
      masks: {}
      shapes:
        0ef7e35299b55513:
        - 0
        49275f901fe00b7e:
        - 1
        4a0f5a4f83b75c80:
        - 6
        74ca0db73b10cb85:
        - 7
        61521f11421c74be:
        - 4
        235379555e679b34:
        - 5
        ae7502c726d834e7:
        - 2
        f674a5f6c2b7b7a1:
        - 3
      varied:
        spec.containers.app.env.TENANT.value:
        - 3
    shapes:
    - controllers: []
      digest: sha256:5a645e5fdad3f3d5171d8891d954f8cac0d69ad2e7bc27661c71b8e3d25db730
      fields:
        spec.containers.invoice.image: example.com/invoice:3
        spec.containers.invoice.imagePullPolicy: IfNotPresent
        spec.restartPolicy: OnFailure
      name: CronJob/invoice
      order: {}
      vary: {}
    - controllers: []
      digest: sha256:ce4459e8599fafacbd662d28335f70197a95e55c761321c57bb79c18156bcb64
      fields:
        spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0].key: pool
        spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0].operator: DoesNotExist
        spec.containers.agent.image: example.com/agent
        spec.containers.agent.imagePullPolicy: Always
        spec.containers.agent.ports[0].containerPort: 9100
        spec.containers.agent.ports[0].hostPort: 9100
        spec.hostNetwork: true
        spec.tolerations[0].effect: NoExecute
        spec.tolerations[0].key: node.kubernetes.io/unreachable
        spec.tolerations[0].operator: Exists
        spec.tolerations[0].tolerationSeconds: 60
        spec.tolerations[1].effect: NoSchedule
        spec.tolerations[1].key: node.kubernetes.io/not-ready
        spec.tolerations[1].operator: Exists
      name: DaemonSet/agent
      order: {}
      vary: {}
    - controllers:
      - DaemonSet
      digest: sha256:e51d1d5c9a67b2d06d9e90b6a3f88dd8fe4db04b1acd48dc3237de04a3dfe2e1
      fields:
        spec.containers.agent.image: example.com/agent
        spec.containers.agent.imagePullPolicy: Always
        spec.containers.agent.ports[0].containerPort: 9100
        spec.containers.agent.ports[0].hostPort: 9100
        spec.hostNetwork: true
        spec.tolerations[0].effect: NoSchedule
        spec.tolerations[0].key: node.kubernetes.io/not-ready
        spec.tolerations[0].operator: Exists
      name: DaemonSet/agent
      order: {}
      vary: {}
    - controllers: []
      digest: sha256:5a31547437b975a5d5abc0615f030ff0826d6b9bf8d39e6f2b2e879203415967
      fields:
        metadata.annotations["example.com/team"]: café
        spec.containers.app.env.HOME.value: /srv/$(TENANT)
        spec.containers.app.image: example.com/shop:1.4
        spec.containers.app.imagePullPolicy: IfNotPresent
        spec.containers.app.resources.limits.cpu: 500m
        spec.containers.app.resources.limits.memory: 1Gi
        spec.containers.app.resources.requests.cpu: 500m
        spec.containers.app.resources.requests.memory: 1Gi
        spec.topologySpreadConstraints[0].labelSelector.matchLabels.app: shop
        spec.topologySpreadConstraints[0].matchLabelKeys[0]: pod-template-hash
        spec.topologySpreadConstraints[0].maxSkew: 1
        spec.topologySpreadConstraints[0].topologyKey: zone
        spec.topologySpreadConstraints[0].whenUnsatisfiable: ScheduleAnyway
      name: Deployment/shop
      order:
        spec.containers.app.env:
        - TENANT
        - HOME
      vary:
        spec.containers.app.env.TENANT.value: t-[0-9]+
    - controllers:
      - Job
      digest: sha256:1a7853779631b723c962e1eb49b20965b10d330677f61fb93522b43015ccd7cb
      fields:
        spec.containers.import.image: example.com/import:1
        spec.containers.import.imagePullPolicy: IfNotPresent
        spec.initContainers.fetch.image: example.com/fetch:1
        spec.initContainers.fetch.imagePullPolicy: IfNotPresent
        spec.initContainers.unpack.image: example.com/unpack:1
        spec.initContainers.unpack.imagePullPolicy: IfNotPresent
        spec.restartPolicy: Never
      name: Job/import
      order:
        spec.initContainers:
        - fetch
        - unpack
      vary: {}
    - controllers: []
      digest: sha256:aad015fb1562474b65d5366676b2b1005bd52b6d8594cf8c5195f7d1f224b696
      fields:
        metadata.annotations["container.apparmor.security.beta.kubernetes.io/main"]: localhost/strict
        metadata.annotations["container.apparmor.security.beta.kubernetes.io/side"]: runtime/default
        spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].labelSelector: {}
        spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].matchLabelKeys[0]: track
        spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].matchLabelKeys[1]: missing
        spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].mismatchLabelKeys[0]: tenant
        spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].namespaceSelector: {}
        spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey: node
        spec.containers.main.args[0]: ""
        spec.containers.main.args[1]: --flag
        spec.containers.main.env.BARE.value: ""
        spec.containers.main.env.CPUS.valueFrom.resourceFieldRef.resource: limits.cpu
        spec.containers.main.env.EMPTY.value: ""
        spec.containers.main.env.IP.valueFrom.fieldRef.fieldPath: status.podIP
        spec.containers.main.env.MEMORY.valueFrom.resourceFieldRef.divisor: 1Mi
        spec.containers.main.env.MEMORY.valueFrom.resourceFieldRef.resource: limits.memory
        spec.containers.main.envFrom[0].secretRef.name: keys
        spec.containers.main.image: example.com/main@sha256:0000000000000000000000000000000000000000000000000000000000000000
        spec.containers.main.imagePullPolicy: IfNotPresent
        spec.containers.main.lifecycle.preStop.httpGet.port: 80
        spec.containers.main.livenessProbe.grpc.port: 80
        spec.containers.main.ports[0].containerPort: 80
        spec.containers.main.ports[1].containerPort: 53
        spec.containers.main.ports[1].protocol: UDP
        spec.containers.main.readinessProbe.failureThreshold: 5
        spec.containers.main.readinessProbe.tcpSocket.port: 80
        spec.containers.main.resources.limits.cpu: 250m
        spec.containers.main.resources.limits.ephemeral-storage: 512Gi
        spec.containers.main.resources.limits.memory: "129000000"
        spec.containers.main.resources.limits["example.com/widget"]: "2"
        spec.containers.main.resources.requests.cpu: 250m
        spec.containers.main.resources.requests.ephemeral-storage: 512Gi
        spec.containers.main.resources.requests.memory: "129000000"
        spec.containers.main.resources.requests["example.com/widget"]: "2"
        spec.containers.main.securityContext.appArmorProfile.localhostProfile: strict
        spec.containers.main.securityContext.appArmorProfile.type: Localhost
        spec.containers.main.securityContext.capabilities: {}
        spec.containers.main.securityContext.privileged: false
        spec.containers.main.startupProbe.httpGet.port: 80
        spec.containers.main.volumeMounts[0].mountPath: /bare
        spec.containers.main.volumeMounts[0].name: bare
        spec.containers.twice.env[0].name: SAME
        spec.containers.twice.env[0].value: one
        spec.containers.twice.env[1].name: SAME
        spec.containers.twice.env[1].value: ""
        spec.containers.twice.image: example.com/twice:1
        spec.containers.twice.imagePullPolicy: IfNotPresent
        spec.containers.twice.volumeMounts[0].mountPath: /var/run/secrets/kubernetes.io/serviceaccount
        spec.containers.twice.volumeMounts[0].name: bare
        spec.hostUsers: true
        spec.initContainers.first.image: example.com/first:latest@sha256:0000000000000000000000000000000000000000000000000000000000000000
        spec.initContainers.first.imagePullPolicy: Always
        spec.initContainers.first.resources.limits.cpu: 2001m
        spec.initContainers.first.resources.requests.cpu: 2001m
        spec.initContainers.side.image: localhost:5000/side
        spec.initContainers.side.imagePullPolicy: Always
        spec.initContainers.side.resources.requests.cpu: 100m
        spec.initContainers.side.resources.requests.memory: 1536Mi
        spec.initContainers.side.restartPolicy: Always
        spec.priorityClassName: system-cluster-critical
        spec.resources.limits.cpu: "8"
        spec.resources.limits.memory: 7812500Ki
        spec.resources.requests.cpu: 2101m
        spec.resources.requests.memory: "1739612736"
        spec.runtimeClassName: sandbox
        spec.securityContext.appArmorProfile.type: RuntimeDefault
        spec.securityContext.seLinuxOptions: {}
        spec.tolerations[0].key: spot
        spec.tolerations[0].operator: Exists
        spec.volumes.azure.azureDisk.diskName: a
        spec.volumes.azure.azureDisk.diskURI: https://a/b
        spec.volumes.bare.emptyDir: {}
        spec.volumes.claim.persistentVolumeClaim.claimName: files
        spec.volumes.config.configMap.name: settings
        spec.volumes.csi.csi.driver: example.com
        spec.volumes.downward.downwardAPI.items[0].fieldRef.fieldPath: metadata.name
        spec.volumes.downward.downwardAPI.items[0].path: name
        spec.volumes.downward.downwardAPI.items[1].path: cpu
        spec.volumes.downward.downwardAPI.items[1].resourceFieldRef.containerName: main
        spec.volumes.downward.downwardAPI.items[1].resourceFieldRef.resource: limits.cpu
        spec.volumes.ephemeral.ephemeral.volumeClaimTemplate.spec.accessModes[0]: ReadWriteOnce
        spec.volumes.ephemeral.ephemeral.volumeClaimTemplate.spec.resources.requests.storage: 512Mi
        spec.volumes.host.hostPath.path: /tmp
        spec.volumes.iscsi.iscsi.iqn: iqn.2001-04.com.example:a
        spec.volumes.iscsi.iscsi.lun: 0
        spec.volumes.iscsi.iscsi.targetPortal: a
        spec.volumes.nfs.nfs.path: /
        spec.volumes.nfs.nfs.server: files
        spec.volumes.nothing.emptyDir: {}
        spec.volumes.projected.projected.sources[0].serviceAccountToken.path: token
        spec.volumes.projected.projected.sources[1].downwardAPI.items[0].fieldRef.fieldPath: metadata.name
        spec.volumes.projected.projected.sources[1].downwardAPI.items[0].path: name
        spec.volumes.rbd.rbd.image: b
        spec.volumes.rbd.rbd.monitors[0]: a
        spec.volumes.secret.secret.secretName: keys
        spec.volumes.sized.emptyDir: {}
        spec.volumes.sized.emptyDir.sizeLimit: 2Gi
      name: Pod/defaulted
      order:
        spec.containers:
        - main
        - twice
        spec.containers.main.env:
        - EMPTY
        - BARE
        - IP
        - CPUS
        - MEMORY
        spec.initContainers:
        - side
        - first
      vary: {}
    - controllers:
      - StatefulSet
      digest: sha256:3da34623b683495cefe2ce21d56eec3a4976ecc964962e3d76a0dfe5a0dd7570
      fields:
        spec.containers.ledger.image: example.com/ledger:2
        spec.containers.ledger.imagePullPolicy: IfNotPresent
        spec.containers.ledger.volumeMounts[0].mountPath: /books
        spec.containers.ledger.volumeMounts[0].name: books
        spec.containers.ledger.volumeMounts[1].mountPath: /journal
        spec.containers.ledger.volumeMounts[1].name: journal
        spec.volumes.books.persistentVolumeClaim.claimName: books-<pod name>
        spec.volumes.journal.persistentVolumeClaim.claimName: journal-<pod name>
      name: StatefulSet/ledger
      order: {}
      vary: {}
    - controllers: []
      digest: sha256:d2a38dde517104c50435821b986a7ddd9ee6d2b64c5dff23cf4c5466f47234af
      fields:
        spec.containers.ledger.image: example.com/ledger:2
        spec.containers.ledger.imagePullPolicy: IfNotPresent
        spec.containers.ledger.volumeMounts[0].mountPath: /books
        spec.containers.ledger.volumeMounts[0].name: books
        spec.containers.ledger.volumeMounts[1].mountPath: /journal
        spec.containers.ledger.volumeMounts[1].name: journal
      name: StatefulSet/ledger
      order: {}
      vary: {}
    version: 1
