{{- if not (or .Values.policy.configMap .Values.policy.url) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "regate.metadata" . | nindent 2 }}
data:
  {{- $starter := dict "starter.yaml" (.Files.Get "files/starter.yaml") }}
  {{- .Values.policy.files | default $starter | toYaml | nindent 2 }}
{{- end }}
