image:
  repository: regate
  tag: "" # by default, the chart's appVersion
  digest: "" # in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

# Set one of configMap, files and url. With none, Regate warns of pods that break `baseline`.
policy:
  configMap: "" # one that exists in this namespace; edits go live without a restart
  files: {} # name to text, for a ConfigMap that the chart makes
  url: "" # https:// or oci://
  key: "" # if the ConfigMap holds a packed bundle, its name, such as bundle.tar.gz

# `regate export webhooks BUNDLE -o helm-values` prints webhooks.validating, webhooks.mutating
# and rbac.inventory. A configuration with no rules is not installed.
webhooks:
  failurePolicy: Fail
  timeoutSeconds: 5
  excludedNamespaces: [] # beside this one. A name may have a * at either end
  judgeKubeSystem: false
  validating:
    matchConditions: []
    rules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [pods]
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [pods/ephemeralcontainers, pods/resize]
  mutating:
    matchConditions: []
    rules: []

rbac:
  inventory: [] # apiGroups and resources that Regate may list and watch

certificates:
  source: chart # or cert-manager
  days: 3650 # of a certificate that the chart makes
  issuerRef: {} # for cert-manager; by default the chart adds an authority of its own

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

# More flags and variables for `regate serve`, and what they need mounted. gRPC listens on
# loopback, unless extraArgs has a --grpc of its own.
extraArgs: []
env: []
extraVolumes: []
extraVolumeMounts: []

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
