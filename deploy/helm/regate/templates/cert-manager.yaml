{{- if and (eq .Values.certificates.source "cert-manager") (ne (include "regate.mode" .) "observer") }}
{{- $name := .Release.Name }}
{{- if not .Values.certificates.issuerRef }}
{{- /* With a lasting authority, the pods and the webhooks need not take a renewal together. */}}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "regate.metadata" (dict "root" . "name" (print $name "-root")) | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "regate.metadata" (dict "root" . "name" (print $name "-authority")) | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-authority
  secretName: {{ $name }}-authority
  duration: 87600h
  privateKey: {rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "regate.metadata" (dict "root" .) | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}-authority
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "regate.metadata" (dict "root" .) | nindent 2 }}
spec:
  secretName: {{ $name }}-tls
  dnsNames: [{{ include "regate.host" . | quote }}]
  issuerRef: {{ .Values.certificates.issuerRef | default (dict "kind" "Issuer" "name" $name) | toJson }}
{{- end }}
