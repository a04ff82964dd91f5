{{- /* The Secret is made here because the webhooks need the authority that signed it. */}}
{{- $tls := dict }}
{{- if eq .Values.certificates.source "chart" }}
{{- $secret := print .Release.Name "-tls" }}
{{- $tls = (lookup "v1" "Secret" .Release.Namespace $secret).data }}
{{- if not $tls }}
{{- $days := int .Values.certificates.days }}
{{- $authority := genCA (print .Release.Name "-authority") $days }}
{{- $issued := genSignedCert .Release.Name nil (list (include "regate.host" .)) $days $authority }}
{{- $tls = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "regate.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{ toJson $tls }}
{{- end }}

{{- $settings := .Values.webhooks }}
{{- $excluded := ternary (list .Release.Namespace) (list "kube-system" .Release.Namespace) $settings.judgeKubeSystem }}
{{- /* A label's value cannot be a glob, so each of those becomes a test in CEL. */}}
{{- $globs := list }}
{{- range $settings.excludedNamespaces }}
{{- if contains "*" . }}
{{- $test := ternary (ternary "contains" "endsWith" (hasSuffix "*" .)) "startsWith" (hasPrefix "*" .) }}
{{- $globs = append $globs (printf "n.%s(%q)" $test (trimAll "*" .)) }}
{{- else }}
{{- $excluded = append $excluded . }}
{{- end }}
{{- end }}
{{- range $phase := list "validating" "mutating" }}
{{- $selection := get $settings $phase }}
{{- $mutates := eq $phase "mutating" }}
{{- if $selection.rules }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ title $phase }}WebhookConfiguration
metadata:
  name: {{ $.Release.Name | quote }}
  labels:
    {{- include "regate.labels" $ | nindent 4 }}
  {{- if not $tls }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $.Release.Name }}
  {{- end }}
webhooks:
  - name: {{ ternary "mutate" "validate" $mutates }}.regate.dev
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        name: {{ $.Release.Name | quote }}
        namespace: {{ $.Release.Namespace | quote }}
        path: /v1/{{ ternary "mutate" "admit" $mutates }}
      {{- if $tls }}
      caBundle: {{ get $tls "ca.crt" }}
      {{- end }}
    failurePolicy: {{ $settings.failurePolicy }}
    matchPolicy: Equivalent
    {{- if $mutates }}
    reinvocationPolicy: IfNeeded
    {{- end }}
    sideEffects: None
    timeoutSeconds: {{ $settings.timeoutSeconds }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ $excluded | uniq | sortAlpha | toJson }}
    matchConditions:
      # Whatever the rules say, leader election and node heartbeats never wait for Regate.
      - name: leave-out-leases
        expression: "request.resource.group != 'coordination.k8s.io' || request.resource.resource != 'leases'"
      {{- if $globs }}
      - name: excluded-namespaces
        expression: >-
          [request.kind.group == '' && request.kind.kind == 'Namespace'
          ? (object == null ? oldObject : object).metadata.name
          : request.?namespace.orValue('')].all(n, n == '' || !({{ join " || " $globs }}))
      {{- end }}
      {{- range $selection.matchConditions }}
      {{- if ne .name "leave-out-leases" }}
      - {{ toJson . }}
      {{- end }}
      {{- end }}
    rules:
      {{- toYaml $selection.rules | nindent 6 }}
{{- end }}
{{- end }}
