apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: owner}
spec:
  crd:
    spec:
      names: {kind: Owner}
      validation:
        openAPIV3Schema:
          type: object
          properties:
            name: {type: string}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package owner

        violation contains {"msg": "has the wrong owner"} if {
          input.review.object.metadata.labels.owner != input.parameters.name
        }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Owner
metadata: {name: owner}
spec:
  parameters: {name: ada}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: ImagePolicy
metadata: {name: images}
spec:
  parameters:
    allowedRepositories: [registry.example.com]
---
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: team}
spec:
  location: metadata.labels.team
  parameters:
    assign: {value: platform}
