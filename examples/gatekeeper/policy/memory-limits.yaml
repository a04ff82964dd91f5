# A template and a constraint of your own, as Gatekeeper runs them.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: requiredlimits
spec:
  crd:
    spec:
      names:
        kind: RequiredLimits
      validation:
        openAPIV3Schema:
          type: object
          properties:
            resources:
              type: array
              items: {type: string}
              default: [memory]
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package required_limits

        import rego.v1

        violation contains {"msg": msg} if {
          some container in input.review.object.spec.containers
          some resource in input.parameters.resources
          not container.resources.limits[resource]
          msg := sprintf("set a %s limit on container %q", [resource, container.name])
        }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: RequiredLimits
metadata:
  name: memory-limits
spec:
  match:
    kinds:
      - apiGroups: [""]
        kinds: [Pod]
    excludedNamespaces: [kube-*]
  parameters:
    resources: [memory]
