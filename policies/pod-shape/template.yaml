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
              description: Of the normal form and this layout. 2 adds `require`, `varyAnnotations` and `namespaces`.
              type: integer
              enum: [1, 2]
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
                    description: Of all but `name` and `controllers`.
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
                  require:
                    description: Each path that must be present, and match this pattern. Named groups are bound.
                    type: object
                    additionalProperties: {type: string}
                  varyAnnotations:
                    description: As `vary`, for the annotations whose keys match each glob.
                    type: object
                    additionalProperties: {type: string}
                  namespaces:
                    description: Globs. The shape is admitted only in a namespace that matches one.
                    type: array
                    minItems: 1
                    items: {type: string, pattern: '^[-a-z0-9*?]+$'}
            index:
              description: Derived from `shapes`.
              type: object
              required: [shapes, varied, masks, annotations]
              x-kubernetes-preserve-unknown-fields: true
  targets:
    - target: admission.k8s.gatekeeper.sh
