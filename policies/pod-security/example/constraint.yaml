apiVersion: constraints.gatekeeper.sh/v1beta1
kind: PodSecurity
metadata:
  name: pod-security
spec:
  parameters:
    defaults:
      enforce: baseline
      warn: restricted
      audit: restricted
    exemptions:
      namespaces: [kube-system]
      groups: [cluster-admins]
