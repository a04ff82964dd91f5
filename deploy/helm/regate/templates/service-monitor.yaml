{{- if (.Values.serviceMonitor).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "regate.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "regate.selector" . | nindent 6 }}
  endpoints:
    - {{ merge (dict "port" "metrics" "path" "/metrics") .Values.serviceMonitor.endpoint | toJson }}
{{- end }}
