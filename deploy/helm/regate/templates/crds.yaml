{{- /*
These are not in crds/, which Helm installs whatever the values say, and never on an upgrade.
A definition that something else installed is left to it.
*/}}
{{- if (.Values.controller).enabled }}
{{- $seesCluster := include "regate.seesCluster" . }}
{{- /* Only Gatekeeper defines this group. */}}
{{- $hasGatekeeper := .Capabilities.APIVersions.Has "status.gatekeeper.sh/v1beta1" }}
{{- range .Files.Get "files/crds.yaml" | splitList "\n---\n" }}
{{- $definition := fromYaml . }}
{{- $name := $definition.metadata.name }}
{{- $isWanted := true }}
{{- if hasSuffix ".gatekeeper.sh" $name }}
{{- $isWanted = and $.Values.crds.policy (or $seesCluster (not $hasGatekeeper)) }}
{{- else if hasSuffix ".wgpolicyk8s.io" $name }}
{{- $isWanted = $.Values.crds.reports }}
{{- end }}
{{- with and $isWanted (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name) }}
{{- $owner := list (dig "annotations" "meta.helm.sh/release-namespace" "" .metadata) (dig "annotations" "meta.helm.sh/release-name" "" .metadata) }}
{{- $isWanted = deepEqual $owner (list $.Release.Namespace $.Release.Name) }}
{{- end }}
{{- if $isWanted }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  {{- include "regate.metadata" (dict "root" $ "name" $name "clusterWide" true "annotations" (include "regate.kept" $ | fromYaml)) | nindent 2 }}
spec:
  {{- toYaml $definition.spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
