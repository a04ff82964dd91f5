# Written by `regate shape register`. To add shapes, give it this file with the others.
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: PodShape
metadata:
  name: pod-shapes
spec:
  match:
    kinds:
    - apiGroups:
      - ""
      kinds:
      - Pod
  parameters:
    index:
      annotations: {}
      masks: {}
      shapes:
        76fd9ed277c2d44c:
        - 0
      varied:
        spec.containers.app.env.TENANT.value:
        - 0
        spec.imagePullSecrets:
        - 0
    shapes:
    - controllers: []
      digest: sha256:44529a0b436eefa4a22bf0dd8e5471a8cdb9953c53ae6ee0c558e331427129e1
      fields:
        spec.containers.app.image: registry.example.com/app:1.4
        spec.containers.app.imagePullPolicy: IfNotPresent
        spec.containers.app.resources.limits.memory: 1536Mi
        spec.containers.app.resources.requests.memory: 1536Mi
        spec.containers.proxy.image: registry.example.com/proxy:5
        spec.containers.proxy.imagePullPolicy: IfNotPresent
      name: Deployment/web
      order:
        spec.containers:
        - app
        - proxy
      vary:
        spec.containers.app.env.TENANT.value: t-[0-9]+
        spec.imagePullSecrets: '[a-z0-9.,-]+'
    version: 1
