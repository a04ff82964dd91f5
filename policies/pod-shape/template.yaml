apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: podshape
  annotations:
    description: Admits only pods that have a shape registered with `regate shape register`.
    regate.dev/package: regate.pod_shape
    regate.dev/default-match: '{"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}'
spec:
  crd:
    spec:
      names:
        kind: PodShape
      validation:
        openAPIV3Schema:
          type: object
          required: [version, shapes, index]
          properties:
            version:
              description: The version of the normal form, and of this layout.
              type: integer
              enum: [1]
            shapes:
              type: array
              items:
                type: object
                required: [name, digest, controllers, fields, order, vary]
                properties:
                  name:
                    description: What a denial calls the shape.
                    type: string
                  digest:
                    description: Of `fields`, `order` and `vary`.
                    type: string
                  controllers:
                    description: Those whose additions are overlooked, whoever sends the pod.
                    type: array
                    items: {type: string, enum: [DaemonSet, Job, StatefulSet]}
                  fields:
                    description: Each value that a pod must have, by its path. It may have no other.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  order:
                    description: The order of containers and of variables, by the path of their list.
                    type: object
                    additionalProperties: {type: array, items: {type: string}}
                  vary:
                    description: Each path that may be absent, or match this RE2 pattern in full.
                    type: object
                    additionalProperties: {type: string}
            index:
              description: Derived from `shapes`.
              type: object
              required: [shapes, varied, masks, annotations]
              x-kubernetes-preserve-unknown-fields: true
  targets:
    - target: admission.k8s.gatekeeper.sh
