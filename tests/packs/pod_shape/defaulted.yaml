# A pod in which the API server has as much as possible to fill in, drop and respell.
apiVersion: v1
kind: Pod
metadata:
  name: defaulted
  labels: {tenant: a, track: stable}
  annotations:
    container.apparmor.security.beta.kubernetes.io/main: localhost/strict
    container.apparmor.security.beta.kubernetes.io/side: runtime/default
spec:
  hostPID: false
  hostIPC: false
  hostUsers: true
  nodeName: ""
  nodeSelector: {}
  dnsPolicy: ""
  dnsConfig: {options: []}
  imagePullSecrets: []
  serviceAccount: default
  priorityClassName: system-cluster-critical
  runtimeClassName: sandbox
  securityContext: {sysctls: [], appArmorProfile: {type: RuntimeDefault}, seLinuxOptions: {level: ""}}
  resources:
    limits: {cpu: 8, memory: 8G}
  tolerations:
    - {key: spot, operator: Exists, value: "", effect: ""}
  affinity:
    nodeAffinity: {}
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: node
          labelSelector: {matchLabels: {}}
          namespaceSelector: {}
          matchLabelKeys: [track, missing]
          mismatchLabelKeys: [tenant]
  initContainers:
    - name: side
      image: localhost:5000/side
      restartPolicy: Always
      resources: {requests: {cpu: 1e-1, memory: 1.5Gi}}
    - name: first
      image: example.com/first:latest@sha256:0000000000000000000000000000000000000000000000000000000000000000
      resources: {limits: {cpu: "2.0001"}, requests: {}}
  containers:
    - name: main
      image: example.com/main@sha256:0000000000000000000000000000000000000000000000000000000000000000
      args: ["", "--flag"]
      command: []
      workingDir: ""
      stdin: false
      tty: false
      securityContext: {privileged: false, capabilities: {add: []}}
      resources:
        limits: {cpu: .25, memory: 129e6, ephemeral-storage: 0.5Ti, example.com/widget: 2}
      ports:
        - {containerPort: 80, name: "", hostPort: 0}
        - {containerPort: 53, protocol: UDP}
      envFrom:
        - {prefix: "", secretRef: {name: keys}}
      env:
        - {name: EMPTY, value: ""}
        - {name: BARE}
        - {name: IP, value: "", valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1024Ki}}}
      lifecycle:
        preStop: {httpGet: {port: 80}}
      livenessProbe: {grpc: {port: 80}, initialDelaySeconds: 0, periodSeconds: 0}
      readinessProbe: {tcpSocket: {port: 80}, failureThreshold: 5}
      startupProbe: {httpGet: {port: 80, httpHeaders: []}}
      volumeMounts:
        - {name: bare, mountPath: /bare, readOnly: false, subPath: ""}
    - name: twice
      image: example.com/twice:1
      securityContext: {}
      env:
        - {name: SAME, value: one}
        - {name: SAME, value: ""}
      volumeMounts:
        - {name: bare, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}
  volumes:
    - name: bare
    - {name: nothing, emptyDir: null}
    - {name: sized, emptyDir: {medium: "", sizeLimit: 2048Mi}}
    - {name: host, hostPath: {path: /tmp}}
    - {name: secret, secret: {secretName: keys, items: []}}
    - {name: config, configMap: {name: settings, defaultMode: 0644}}
    - {name: claim, persistentVolumeClaim: {claimName: files, readOnly: false}}
    - {name: nfs, nfs: {server: files, path: /, readOnly: false}}
    - {name: csi, csi: {driver: example.com, volumeAttributes: {}}}
    - {name: rbd, rbd: {monitors: [a], image: b}}
    - {name: azure, azureDisk: {diskName: a, diskURI: "https://a/b"}}
    - {name: iscsi, iscsi: {targetPortal: a, iqn: "iqn.2001-04.com.example:a", lun: 0}}
    - name: downward
      downwardAPI:
        items:
          - {path: name, fieldRef: {fieldPath: metadata.name}}
          - {path: cpu, resourceFieldRef: {containerName: main, resource: limits.cpu}}
    - name: projected
      projected:
        sources:
          - serviceAccountToken: {path: token, audience: ""}
          - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
    - name: ephemeral
      ephemeral:
        volumeClaimTemplate:
          spec:
            accessModes: [ReadWriteOnce]
            resources: {requests: {storage: 0.5Gi}}
