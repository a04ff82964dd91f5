image:
  repository: regate
  tag: "" # by default, the chart's appVersion
  digest: "" # in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

# Takes policy from the cluster's objects, beside any bundle below. It writes their status, audits,
# and keeps the webhooks' rules and certificate current.
controller:
  enabled: false
  observeOnly: false # no webhooks and no writes, for running beside Gatekeeper
  auditInterval: 60s # 0s turns the audit off
  violationLimit: 20 # in a constraint's status
  reportLimit: 500 # results in a PolicyReport; with 0, none is written
  events: true # one for each denial
  gatekeeperNamespace: gatekeeper-system # where the Config named config counts
  allowHosts: [] # those that policy may reach; with none, the cluster's templates have no http.send
  # Have the API server enforce what it can, as ValidatingAdmissionPolicies. `prune` is like false,
  # but keeps the right to remove them: with Argo CD, sync it once on the way from true to false.
  exportVap: false
  vapDelay: 5s # how long API servers get to act on a policy or a webhook
  # Read only by `helm template`, and so by Argo CD, which cannot see what the release runs now.
  # True for the sync that turns the controller on beside a bundle, and false afterwards.
  handover: null

# With the controller, the chart installs and upgrades these definitions, and never deletes them.
# Helm and Flux leave alone any that something else installed. For Argo CD, set false.
crds:
  policy: true # Gatekeeper's kinds
  reports: true # PolicyReport and ClusterPolicyReport

# Set one of configMap, files and url. With none, and no controller, Regate warns of pods that
# break `baseline`.
policy:
  configMap: "" # one that exists in this namespace; edits go live without a restart
  files: {} # name to text, for a ConfigMap that the chart makes; a change rolls the pods
  url: "" # https:// or oci://
  key: "" # if the ConfigMap holds a packed bundle, its name, such as bundle.tar.gz

# `regate export webhooks BUNDLE -o helm-values` prints webhooks.validating, webhooks.mutating
# and rbac.inventory. A configuration with no rules is not installed. The controller writes its own
# rules, and takes only the other settings.
webhooks:
  failurePolicy: Fail
  timeoutSeconds: 5
  excludedNamespaces: [] # beside this one. A name may have a * at either end
  judgeKubeSystem: false
  annotations: {} # of the two configurations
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
  pullSecrets: false # get any Secret by its name, for ImagePolicy's usePullSecrets
  # These two are for the controller.
  builtInKinds: true # list and watch every kind that Kubernetes ships, except Secrets
  audit: [] # more apiGroups and resources that the audit may list

certificates:
  source: chart # or cert-manager. With `chart`, the controller makes and rotates its own
  days: 3650 # of a certificate that the chart makes
  issuerRef: {} # for cert-manager; by default the chart adds an authority of its own

# If true, the webhook's port serves nothing else, and REST and gRPC have no port. By default it is
# true with the controller or hostNetwork.
admissionOnly: null
ports:
  webhook: 8443
  metrics: 8282 # plain HTTP; open with admissionOnly, the controller or serviceMonitor
hostNetwork: false # for an API server that cannot reach the pods' network
dnsPolicy: "" # by default, ClusterFirstWithHostNet with hostNetwork

serviceMonitor:
  enabled: false
  labels: {} # those by which Prometheus selects it
  endpoint: {} # more fields, such as interval and relabelings

networkPolicy:
  enabled: false
  webhookFrom: [] # the API server, as NetworkPolicy peers; with none, anyone may call the webhook
  metricsFrom: [] # with none, nobody may read the metrics
  egress: [] # rules, which must let Regate reach the API server; with none, all is allowed

resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 1Gi}

# More flags and variables for `regate serve`, and what they need mounted. gRPC is closed to the
# cluster, unless extraArgs has a --grpc of its own.
extraArgs: []
env: []
extraVolumes: []
extraVolumeMounts: []

# Merged over the chart's own, which meet the restricted standard and name no user.
podSecurityContext: {}
securityContext: {}

commonLabels: {} # on every object, and on the pods
commonAnnotations: {}
podLabels: {}
podAnnotations: {}
service:
  annotations: {}
serviceAccount:
  annotations: {}

priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
