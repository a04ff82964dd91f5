apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: requirenetworkpolicy
  annotations:
    description: A Pod or workload needs a NetworkPolicy in its namespace that selects its pods.
    regate.dev/package: regate.require_network_policy
    regate.dev/fresh-inventory: "true"
    metadata.gatekeeper.sh/requires-sync-data: |
      "[[{"groups": ["networking.k8s.io"], "versions": ["v1"], "kinds": ["NetworkPolicy"]}]]"
    regate.dev/default-match: |
      {"skipTeardown": true, "kinds": [
        {"apiGroups": [""], "kinds": ["Pod", "ReplicationController"]},
        {"apiGroups": ["apps"], "kinds": ["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]},
        {"apiGroups": ["batch"], "kinds": ["CronJob", "Job"]}
      ]}
spec:
  crd:
    spec:
      names:
        kind: RequireNetworkPolicy
  targets:
    - target: admission.k8s.gatekeeper.sh
