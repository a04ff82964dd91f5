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
        a326085cd8486352:
        - 0
      varied:
        spec.containers.app.env.TENANT.value:
        - 0
    shapes:
    - controllers: []
      digest: sha256:927eca6a196cfd6783ae940dc0c890f7b76b748d52d332c1acbfa776460a27e4
      fields:
        spec.containers.app.image: registry.example.com/app:1.4
        spec.containers.app.imagePullPolicy: IfNotPresent
        spec.containers.app.resources.limits.cpu: 500m
        spec.containers.app.resources.requests.cpu: 500m
      name: Pod/tenant
      order: {}
      vary:
        spec.containers.app.env.TENANT.value: t-[0-9]+
    version: 1
