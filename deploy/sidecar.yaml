# The gateway example as one pod: Envoy takes the traffic, asks Regate, and forwards to the API.
# docs/guides/gateways.md has the commands for its two ConfigMaps. Needs Kubernetes 1.29 or later.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo-api
spec:
  selector:
    matchLabels: {app: demo-api}
  template:
    metadata:
      labels: {app: demo-api}
    spec:
      automountServiceAccountToken: false
      # Or a Service named regate would add REGATE_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      # The names that envoy.yaml uses. Both listen on loopback, so Envoy is the only way in.
      hostAliases:
        - ip: 127.0.0.1
          hostnames: [regate, api]

      initContainers:
        # As a sidecar, Regate is ready before Envoy starts, and stops after it.
        - name: regate
          restartPolicy: Always
          image: regate:0.1.0 # built from the Dockerfile; name your own registry
          args: [serve, --grpc=127.0.0.1:9191, --http=127.0.0.1:8181, /policy]
          startupProbe:
            exec: &health
              command:
                - python
                - -c
                - import urllib.request as r; r.urlopen("http://127.0.0.1:8181/health")
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            exec: *health
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # The whole folder: a subPath mount would never see an update.
            - {name: policy, mountPath: /policy, readOnly: true}
            - {name: scratch, mountPath: /tmp}

      containers:
        - name: envoy
          image: envoyproxy/envoy:v1.40-latest
          command: [envoy, --config-path, /demo/envoy.yaml, --disable-hot-restart]
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /health, port: http} # through all three containers
          securityContext: *confined
          volumeMounts:
            - {name: demo, mountPath: /demo, readOnly: true}
        - name: api
          image: python:3.11-slim
          command: [python, /demo/api.py, "127.0.0.1:8000"]
          securityContext: *confined
          volumeMounts:
            - {name: demo, mountPath: /demo, readOnly: true}

      volumes:
        - name: policy
          configMap:
            name: demo-policy
            items:
              - {key: authz.rego, path: authz.rego}
              - {key: data.yaml, path: data.yaml}
              - {key: keys.json, path: keys/data.json}
        - name: demo
          configMap: {name: demo-files}
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: demo-api
spec:
  selector: {app: demo-api}
  ports:
    - {name: http, port: 80, targetPort: http}
