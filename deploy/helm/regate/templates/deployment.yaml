apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "regate.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "regate.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "regate.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      # A Service named regate would set REGATE_PORT and more, among Regate's own variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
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
            - --http=:8443
            # The image's default is every interface, and the API server calls only HTTP.
            # Not a Unix socket, which --workers refuses.
            - --grpc=127.0.0.1:9191
            - --tls-cert=/etc/regate/tls/tls.crt
            - --tls-key=/etc/regate/tls/tls.key
            - --kubeconfig=in-cluster
            # The API server goes on calling a stopping pod until it sees the endpoint go.
            - --shutdown-delay=5s
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
            - {{ include "regate.bundle" . | quote }}
          env: {{ toJson .Values.env }}
          ports:
            - {name: https, containerPort: 8443}
          # Regate listens once it has loaded the policy and listed the inventory.
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /health}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 150
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /health}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: "/health?bundles"}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/regate/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if not .Values.policy.url }}
            - {name: policy, mountPath: /etc/regate/policy, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: tls
          secret:
            secretName: {{ .Release.Name }}-tls
        - name: tmp
          emptyDir: {}
        {{- if not .Values.policy.url }}
        - name: policy
          configMap:
            name: {{ .Values.policy.configMap | default .Release.Name | quote }}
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
