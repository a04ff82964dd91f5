apiVersion: v1
kind: Service
metadata:
  {{- include "regate.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "regate.selector" . | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: https
