{{/* The webhook that the values describe. Takes `root`, `phase` and `caBundle`. */}}
{{- define "regate.webhook" -}}
{{- $root := .root }}
{{- $settings := $root.Values.webhooks }}
{{- $excluded := empty $settings.judgeKubeSystem | ternary (list "kube-system" $root.Release.Namespace) (list $root.Release.Namespace) }}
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
{{- $selection := get $settings .phase }}
{{- $mutates := eq .phase "mutating" }}
name: {{ ternary "mutate" "validate" $mutates }}.regate.dev
admissionReviewVersions: [v1]
clientConfig:
  service:
    name: {{ $root.Release.Name | quote }}
    namespace: {{ $root.Release.Namespace | quote }}
    path: /v1/{{ ternary "mutate" "admit" $mutates }}
  {{- with .caBundle }}
  caBundle: {{ . }}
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
  {{- toYaml $selection.rules | nindent 2 }}
{{- end }}
