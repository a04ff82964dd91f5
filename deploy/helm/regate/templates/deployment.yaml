{{- $mode := include "regate.mode" . }}
{{- $own := print .Release.Namespace "/" .Release.Name }}
{{- $port := (.Values.ports).webhook | default 8443 }}
{{- $isObserver := eq $mode "observer" }}
{{- $mountsTLS := or (eq $mode "bundle") (and (not $isObserver) (eq .Values.certificates.source "cert-manager")) }}
{{- $configMap := include "regate.configMap" . }}
{{- $probed := $isObserver | ternary "scheme: HTTP, port: metrics" "scheme: HTTPS, port: https" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "regate.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if and .Values.hostNetwork (gt (int .Values.replicas) 1) }}
    # A node has room for one pod's ports, and there may be no spare node.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "regate.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{ include "regate.labels" (list . .Values.podLabels) }}
      annotations: {{ merge dict (.Values.podAnnotations | default dict) (.Values.commonAnnotations | default dict) | toJson }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      # A Service named regate would set REGATE_PORT and more, among Regate's own variables.
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      {{- with .Values.dnsPolicy | default (empty .Values.hostNetwork | ternary "" "ClusterFirstWithHostNet") }}
      dnsPolicy: {{ . }}
      {{- end }}
      # It names no user: the image has one, and OpenShift assigns its own.
      {{- $ofPod := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{ mergeOverwrite $ofPod (.Values.podSecurityContext | default dict) | toJson }}
      containers:
        - name: regate
          {{- with .Values.image }}
          {{- $tag := print ":" (.tag | default $.Chart.AppVersion) }}
          image: {{ print .repository (empty .digest | ternary $tag (print "@" .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          command: [regate]
          args:
            - serve
            {{- if or $isObserver (include "regate.isAdmissionOnly" .) }}
            # Not on loopback, which hostNetwork shares with the node.
            - --http=unix:/tmp/regate.sock
            - --grpc=off
            {{- if not $isObserver }}
            - --admission-http=:{{ $port }}
            {{- end }}
            {{- else }}
            - --http=:{{ $port }}
            # The image's default is every interface, and the API server calls only HTTP.
            # Not a Unix socket, which --workers refuses.
            - --grpc=127.0.0.1:9191
            {{- end }}
            {{- if include "regate.hasMetricsPort" . }}
            - --diagnostic-http=http://:{{ .Values.ports.metrics }}
            {{- end }}
            {{- if $mountsTLS }}
            - --tls-cert=/etc/regate/tls/tls.crt
            - --tls-key=/etc/regate/tls/tls.key
            {{- else if not $isObserver }}
            - --webhook-secret={{ $own }}-tls
            {{- end }}
            - --kubeconfig=in-cluster
            # The API server goes on calling a stopping pod until it sees the endpoint go.
            - --shutdown-delay=5s
            {{- if ne $mode "bundle" }}
            {{- with .Values.controller }}
            - --controller
            - --gatekeeper-namespace={{ .gatekeeperNamespace }}
            - --audit-interval={{ .auditInterval }}
            {{- range .allowHosts }}
            - {{ print "--allow-host=" . | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- if $isObserver }}
            - --observe-only
            {{- else if eq $mode "controller" }}
            - --leader-lease={{ $own }}
            - --violation-limit={{ int .Values.controller.violationLimit }}
            - --report-limit={{ int .Values.controller.reportLimit }}
            {{- if not .Values.controller.events }}
            - --no-events
            {{- end }}
            {{- if include "regate.exportsVap" . }}
            - --export-vap
            {{- end }}
            {{- with .Values.controller.vapDelay }}
            - --vap-delay={{ . }}
            {{- end }}
            {{- with .Values.webhooks }}
            - --webhook-service={{ $own }}
            - --webhook-failure-policy={{ .failurePolicy }}
            - --webhook-timeout={{ .timeoutSeconds }}s
            {{- range .excludedNamespaces }}
            - --webhook-exclude-namespace={{ . }}
            {{- end }}
            {{- if .judgeKubeSystem }}
            - --judge-kube-system
            {{- end }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
            {{- if $configMap }}
            - {{ print "/etc/regate/policy/" .Values.policy.key | clean | quote }}
            {{- else if .Values.policy.url }}
            - {{ quote .Values.policy.url }}
            {{- end }}
          {{- $podName := dict "name" "POD_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.name")) }}
          env: {{ concat (eq $mode "bundle" | ternary list (list $podName)) (.Values.env | default list) | default list | toJson }}
          ports:
            {{- if not $isObserver }}
            - {name: https, containerPort: {{ $port }}}
            {{- end }}
            {{- if include "regate.hasMetricsPort" . }}
            - {name: metrics, containerPort: {{ .Values.ports.metrics }}}
            {{- end }}
          # Regate listens once it has loaded the policy and listed the inventory.
          startupProbe:
            httpGet: { {{- $probed }}, path: /health}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 150
          livenessProbe:
            httpGet: { {{- $probed }}, path: /health}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { {{- $probed }}, path: "/health?bundles"}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson .Values.resources }}
          {{- $ofContainer := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext: {{ mergeOverwrite $ofContainer (.Values.securityContext | default dict) | toJson }}
          volumeMounts:
            {{- if $mountsTLS }}
            - {name: tls, mountPath: /etc/regate/tls, readOnly: true}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
            {{- if $configMap }}
            - {name: policy, mountPath: /etc/regate/policy, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- if $mountsTLS }}
        - name: tls
          secret:
            secretName: {{ .Release.Name }}-tls
        {{- end }}
        - name: tmp
          emptyDir: {}
        {{- if $configMap }}
        - name: policy
          configMap:
            name: {{ quote $configMap }}
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "regate.selector" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick .Values "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
