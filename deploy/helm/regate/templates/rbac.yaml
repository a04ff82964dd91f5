{{- $mode := include "regate.mode" . }}
{{- $name := .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "regate.metadata" (dict "root" . "annotations" (.Values.serviceAccount).annotations) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "regate.metadata" (dict "root" . "clusterWide" true) | nindent 2 }}
rules:
  # For namespace selectors.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  {{- if .Values.rbac.pullSecrets }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  {{- end }}
  {{- range .Values.rbac.inventory }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [list, watch]
  {{- end }}
  {{- if eq $mode "bundle" }}
  # To name the constraints that the webhooks would never call.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  {{- else }}
  # The policy. Each template adds a resource, so these cannot be named.
  - apiGroups: &policy
      - config.gatekeeper.sh
      - constraints.gatekeeper.sh
      - expansion.gatekeeper.sh
      - externaldata.gatekeeper.sh
      - mutations.gatekeeper.sh
      - syncset.gatekeeper.sh
      - templates.gatekeeper.sh
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [regate.dev]
    resources: [exceptions, lastgoodversions]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  {{- if .Values.rbac.builtInKinds }}
  # For the audit and the inventory. Secrets are left out.
  - apiGroups: [""]
    resources:
      - componentstatuses
      - configmaps
      - endpoints
      - events
      - limitranges
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [list, watch]
  - apiGroups:
      - admissionregistration.k8s.io
      - apiregistration.k8s.io
      - apps
      - autoscaling
      - batch
      - certificates.k8s.io
      - coordination.k8s.io
      - discovery.k8s.io
      - events.k8s.io
      - flowcontrol.apiserver.k8s.io
      - networking.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - resource.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
    resources: ["*"]
    verbs: [list, watch]
  {{- end }}
  {{- range .Values.rbac.audit }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [list]
  {{- end }}
  {{- end }}
  {{- if eq $mode "controller" }}
  - apiGroups: *policy
    resources: ["*/status"]
    verbs: [patch]
  - apiGroups: [regate.dev]
    resources: [exceptions/status]
    verbs: [patch]
  - apiGroups: [regate.dev]
    resources: [lastgoodversions]
    verbs: [create, patch, delete]
  # Those of constraints. Without `delete`, it cannot take their objects with them.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [create, patch]
  # Without `create`, deleting them is a way out that the controller cannot undo.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ quote $name }}]
    verbs: [list, watch, patch]
  {{- if include "regate.touchesVap" . }}
  # Each constraint adds a name, so these cannot be named. Removing a finalizer is an update.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch, update, delete{{ if include "regate.exportsVap" . }}, create{{ end }}]
  {{- end }}
  {{- if .Values.controller.reportLimit }}
  - apiGroups: [wgpolicyk8s.io]
    resources: [clusterpolicyreports, policyreports]
    resourceNames: [regate]
    verbs: [list, update, delete]
  - apiGroups: [wgpolicyk8s.io]
    resources: [clusterpolicyreports, policyreports]
    verbs: [create]
  {{- end }}
  {{- if .Values.controller.events }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "regate.metadata" (dict "root" .) | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote $name }}]
    verbs: [get, update]
  # RBAC cannot hold `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  {{- if eq .Values.certificates.source "chart" }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ $name }}-tls]
    verbs: [get, list, watch, update]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  {{- end }}
  {{- end }}
{{- range eq $mode "controller" | ternary (list "ClusterRole" "Role") (list "ClusterRole") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  {{- include "regate.metadata" (dict "root" $ "clusterWide" (eq . "ClusterRole")) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ . }}
  name: {{ quote $name }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
