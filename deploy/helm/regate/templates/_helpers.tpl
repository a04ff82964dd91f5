{{- /*
`helm upgrade --reuse-values` hides the defaults of values that are newer than the release. So what
every release renders reads those as `(.Values.group).name`, and validation.yaml refuses the rest.
*/}}

{{- define "regate.selector" -}}
app.kubernetes.io/name: regate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root and more labels. None of those can change what the selector reads. */}}
{{- define "regate.labels" -}}
{{- $root := first . }}
{{- $own := include "regate.selector" $root | fromYaml }}
{{- $_ := set $own "app.kubernetes.io/version" $root.Chart.AppVersion }}
{{- $_ = set $own "app.kubernetes.io/managed-by" $root.Release.Service }}
{{- merge $own (last . | default dict) ($root.Values.commonLabels | default dict) | toJson }}
{{- end }}

{{/* Takes `root`, and perhaps `name`, `labels`, `annotations` and `clusterWide`. */}}
{{- define "regate.metadata" -}}
name: {{ .name | default .root.Release.Name | quote }}
{{- if not .clusterWide }}
namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
labels: {{ include "regate.labels" (list .root .labels) }}
{{- with merge dict (.annotations | default dict) (.root.Values.commonAnnotations | default dict) }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* The annotations of an object that must outlive its place in the chart. */}}
{{- define "regate.kept" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{- define "regate.host" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* `bundle`, `controller` or `observer`. */}}
{{- define "regate.mode" -}}
{{- if not (.Values.controller).enabled }}bundle
{{- else if .Values.controller.observeOnly }}observer
{{- else }}controller
{{- end }}
{{- end }}

{{/* The helpers below give text if the answer is yes, and nothing if it is no. */}}

{{/* `helm template`, and so Argo CD, looks nothing up. */}}
{{- define "regate.seesCluster" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}yes{{ end }}
{{- end }}

{{- define "regate.isGivenPolicy" -}}
{{- if or .Values.policy.configMap .Values.policy.files .Values.policy.url }}yes{{ end }}
{{- end }}

{{- define "regate.isAdmissionOnly" -}}
{{- if kindIs "bool" .Values.admissionOnly }}
{{- if .Values.admissionOnly }}yes{{ end }}
{{- else if or (.Values.controller).enabled .Values.hostNetwork }}yes
{{- end }}
{{- end }}

{{- define "regate.hasMetricsPort" -}}
{{- if or (include "regate.isAdmissionOnly" .) (.Values.controller).enabled (.Values.serviceMonitor).enabled }}yes{{ end }}
{{- end }}

{{- define "regate.exportsVap" -}}
{{- if eq (toString (.Values.controller).exportVap) "true" }}yes{{ end }}
{{- end }}

{{/* Whether the controller writes admission policies, or has some left to remove. Its probe goes last. */}}
{{- define "regate.touchesVap" -}}
{{- if (.Values.controller).exportVap }}yes
{{- else if lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" (print .Release.Name ".probe") }}yes
{{- end }}
{{- end }}

{{/* Whether the controller is on, and has yet to replace the webhooks that the chart wrote. */}}
{{- define "regate.isHandingOver" -}}
{{- if (.Values.controller).enabled }}
{{- if include "regate.seesCluster" . }}
{{- $names := list }}
{{- range list "Validating" "Mutating" }}
{{- range (lookup "admissionregistration.k8s.io/v1" (print . "WebhookConfiguration") "" $.Release.Name).webhooks }}
{{- $names = append $names .name }}
{{- end }}
{{- end }}
{{- if and $names (not (has "policy.regate.dev" $names)) }}yes{{ end }}
{{- else if .Values.controller.handover }}yes
{{- end }}
{{- end }}
{{- end }}

{{/* The files of the ConfigMap that the chart makes, if it makes one. */}}
{{- define "regate.files" -}}
{{- if .Values.policy.files }}
{{- toJson .Values.policy.files }}
{{- else if not (or (include "regate.isGivenPolicy" .) (.Values.controller).enabled) }}
{{- toJson (dict "starter.yaml" (.Files.Get "files/starter.yaml")) }}
{{- end }}
{{- end }}

{{/* The ConfigMap that the pods mount, if any. */}}
{{- define "regate.configMap" -}}
{{- with include "regate.files" . }}
{{- printf "%s-policy-%s" $.Release.Name (sha256sum . | trunc 10) }}
{{- else }}
{{- .Values.policy.configMap }}
{{- end }}
{{- end }}
