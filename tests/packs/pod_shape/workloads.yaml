# One of each kind that a controller makes pods from.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata:
      labels: {app: shop}
      annotations: {example.com/team: café}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: shop}}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: app
          image: example.com/shop:1.4
          env:
            - {name: TENANT, value: t-0}
            - {name: HOME, value: /srv/$(TENANT)}
          resources:
            limits: {cpu: 0.5, memory: 1024Mi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: ledger}
spec:
  serviceName: ledger
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: ledger}}
  template:
    metadata:
      labels: {app: ledger}
    spec:
      containers:
        - name: ledger
          image: example.com/ledger:2
          volumeMounts:
            - {name: books, mountPath: /books}
            - {name: journal, mountPath: /journal}
  volumeClaimTemplates:
    - metadata: {name: books}
      spec: &claim
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
    - metadata: {name: journal}
      spec: *claim
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata:
      labels: {app: agent}
    spec:
      hostNetwork: true
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: pool, operator: DoesNotExist}]
      tolerations:
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
      containers:
        - name: agent
          image: example.com/agent
          ports: [{containerPort: 9100}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: import}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      initContainers:
        - {name: fetch, image: example.com/fetch:1}
        - {name: unpack, image: example.com/unpack:1}
      containers:
        - {name: import, image: example.com/import:1}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: invoice}
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - {name: invoice, image: example.com/invoice:3}
