{{- /*
Each version of the files has a ConfigMap of its own. One with a typo stalls the rollout, and the
pods that were there before can still restart, and be replaced, with the version that they had.
*/}}
{{- $versions := dict }}
{{- with include "regate.files" . }}
{{- $_ := set $versions (include "regate.configMap" $) (fromJson .) }}
{{- end }}
{{- $pattern := printf "^%s(-policy-[0-9a-f]{10})?$" (regexQuoteMeta .Release.Name) }}
{{- range (lookup "apps/v1" "ReplicaSet" .Release.Namespace "").items }}
{{- range empty .spec.replicas | ternary list .spec.template.spec.volumes }}
{{- $name := dig "configMap" "name" "" . }}
{{- if and (regexMatch $pattern $name) (not (hasKey $versions $name)) }}
{{- $stored := lookup "v1" "ConfigMap" $.Release.Namespace $name }}
{{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $stored) $.Release.Name }}
{{- $_ := set $versions $name $stored.data }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- range $name, $files := $versions }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "regate.metadata" (dict "root" $ "name" $name "annotations" (dict "argocd.argoproj.io/sync-options" "PruneLast=true")) | nindent 2 }}
data:
  {{- toYaml $files | nindent 2 }}
{{- end }}
