{{- if (.Values.networkPolicy).enabled }}
{{- $settings := .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "regate.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "regate.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if $settings.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: {{ .Values.ports.webhook }}, protocol: TCP}]
      {{- with $settings.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- with $settings.metricsFrom }}
    - ports: [{port: {{ $.Values.ports.metrics }}, protocol: TCP}]
      from: {{ toJson . }}
    {{- end }}
  {{- with $settings.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
