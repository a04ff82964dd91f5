{{- define "regate.selector" -}}
app.kubernetes.io/name: regate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "regate.labels" -}}
{{ include "regate.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Of the object in the release's namespace that has the release's name. */}}
{{- define "regate.metadata" -}}
name: {{ .Release.Name | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "regate.labels" . | nindent 2 }}
{{- end }}

{{- define "regate.host" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* What `regate serve` is given as its bundle. */}}
{{- define "regate.bundle" -}}
{{- with .Values.policy }}
{{- if gt (len (compact (list .configMap .files .url))) 1 }}
{{- fail "set only one of policy.configMap, policy.files and policy.url" }}
{{- end }}
{{- .url | default (clean (print "/etc/regate/policy/" .key)) }}
{{- end }}
{{- end }}
