apiVersion: constraints.gatekeeper.sh/v1beta1
kind: PodSecurity
metadata:
  name: pod-security
spec:
  match:
    kinds:
      - apiGroups: [""]
        kinds: [Pod, PodTemplate, ReplicationController]
      - apiGroups: [apps]
        kinds: [DaemonSet, Deployment, ReplicaSet, StatefulSet]
      - apiGroups: [batch]
        kinds: [CronJob, Job]
  parameters:
    defaults:
      enforce: baseline
      warn: restricted
      audit: restricted
    exemptions:
      namespaces: [kube-system]
      groups: [cluster-admins]
