apiVersion: v1
kind: Service
metadata:
  {{- include "regate.metadata" (dict "root" . "annotations" (.Values.service).annotations) | nindent 2 }}
spec:
  selector:
    {{- include "regate.selector" . | nindent 4 }}
  ports:
    {{- if ne (include "regate.mode" .) "observer" }}
    - name: https
      port: 443
      targetPort: https
    {{- end }}
    {{- if include "regate.hasMetricsPort" . }}
    - name: metrics
      port: {{ .Values.ports.metrics }}
      targetPort: metrics
    {{- end }}
