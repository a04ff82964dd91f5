apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "regate.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "regate.selector" . | nindent 6 }}
