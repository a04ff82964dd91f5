apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: registry.example.com/app:1.4
          env: [{name: TENANT, value: t-0}]
          resources:
            limits: {memory: 1.5Gi}
