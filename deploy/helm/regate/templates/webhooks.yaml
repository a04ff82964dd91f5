{{- /*
With the controller, the chart makes empty configurations and no Secret, so that no upgrade or sync
undoes what the controller writes.

A release that turns the controller on hands over. Its webhooks stay, under a name that the
controller does not use, until the controller replaces them. The next upgrade then removes only
that name, and lets go of the Secret.
*/}}
{{- $mode := include "regate.mode" . }}
{{- $isHandingOver := include "regate.isHandingOver" . }}
{{- $writesWebhooks := or (eq $mode "bundle") $isHandingOver }}
{{- $passing := empty $isHandingOver | ternary dict (dict "helm.toolkit.fluxcd.io/driftDetection" "disabled") }}

{{- /* The Secret is made here because the webhooks need the authority that signed it. */}}
{{- $tls := dict }}
{{- if and $writesWebhooks (eq .Values.certificates.source "chart") }}
{{- $secret := print .Release.Name "-tls" }}
{{- $tls = pick ((lookup "v1" "Secret" .Release.Namespace $secret).data | default dict) "ca.crt" "tls.crt" "tls.key" }}
{{- if not $tls }}
{{- $days := int .Values.certificates.days }}
{{- $authority := genCA (print .Release.Name "-authority") $days }}
{{- $issued := genSignedCert .Release.Name nil (list (include "regate.host" .)) $days $authority }}
{{- $tls = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $issued.Cert) "tls.key" (b64enc $issued.Key) }}
{{- end }}
{{- $annotations := empty $isHandingOver | ternary dict (merge (include "regate.kept" . | fromYaml) $passing) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "regate.metadata" (dict "root" . "name" $secret "annotations" $annotations) | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $tls }}
{{- end }}

{{- $annotations := merge dict $passing (.Values.webhooks.annotations | default dict) }}
{{- if eq .Values.certificates.source "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (print .Release.Namespace "/" .Release.Name) }}
{{- end }}
{{- range $phase := list "validating" "mutating" }}
{{- $kind := print (title $phase) "WebhookConfiguration" }}
{{- $webhooks := list }}
{{- if and $isHandingOver (include "regate.seesCluster" $) }}
{{- $webhooks = (lookup "admissionregistration.k8s.io/v1" $kind "" $.Release.Name).webhooks | default list }}
{{- else if and $writesWebhooks (get $.Values.webhooks $phase).rules }}
{{- $webhooks = list (include "regate.webhook" (dict "root" $ "phase" $phase "caBundle" (get $tls "ca.crt")) | fromYaml) }}
{{- end }}
{{- if $isHandingOver }}
{{- range $webhooks }}
{{- $_ := set . "name" (print "handover." (trimPrefix "handover." .name)) }}
{{- end }}
{{- end }}
{{- if or $webhooks (eq $mode "controller") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "regate.metadata" (dict "root" $ "clusterWide" true "annotations" $annotations) | nindent 2 }}
{{- /* Even if empty: to leave the field out would have a client-side apply delete the whole list. */}}
webhooks:
  {{- toYaml $webhooks | nindent 2 }}
{{- end }}
{{- end }}
