apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: fluxtenancy
  annotations:
    regate.dev/package: regate.flux_tenancy
    description: Keeps a tenant's Flux objects in their namespace.
    regate.dev/default-match: |
      {"kinds": [{"apiGroups": [
        "helm.toolkit.fluxcd.io", "image.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io",
        "notification.toolkit.fluxcd.io", "source.extensions.fluxcd.io", "source.toolkit.fluxcd.io"
      ]}]}
spec:
  crd:
    spec:
      names:
        kind: FluxTenancy
      validation:
        openAPIV3Schema:
          type: object
          properties:
            sharedSources:
              description: Sources that every tenant may read.
              type: array
              default: []
              items:
                type: object
                required: [kind, namespace, name]
                properties:
                  kind: {type: string, pattern: '^[A-Za-z0-9]+$'}
                  namespace: {type: string, pattern: '^[a-z0-9-]+$'}
                  name: {type: string, pattern: '^[a-z0-9.-]+$'}
            confineTargetNamespace:
              description: targetNamespace and healthChecks must name the object's own namespace.
              type: boolean
              default: false
            confineStorageNamespace:
              description: storageNamespace must be the object's own namespace.
              type: boolean
              default: false
            forbidKubeConfig:
              description: Nothing may be applied to another cluster.
              type: boolean
              default: false
  targets:
    - target: admission.k8s.gatekeeper.sh
      operations: [CREATE, UPDATE]
      # What the Rego beside this file says, for `regate export vap`. Change the two together.
      code:
        - engine: K8sNativeValidation
          source:
            variables:
              - name: spec
                expression: 'object != null && has(object.spec) ? object.spec : dyn({})'
              - name: beingReleased
                expression: >-
                  request.operation == "UPDATE" && has(oldObject.metadata.deletionTimestamp)
                  && has(oldObject.spec) && variables.spec == oldObject.spec
              - name: judged
                expression: >-
                  request.kind.group.endsWith(".fluxcd.io")
                  && request.operation in ["CREATE", "UPDATE"]
                  && request.?subResource.orValue("") != "status"
                  && !variables.beingReleased
              - name: appliesManifests
                expression: >-
                  variables.judged && [request.kind.group, request.kind.kind] in [
                    ["kustomize.toolkit.fluxcd.io", "Kustomization"],
                    ["helm.toolkit.fluxcd.io", "HelmRelease"]]
              - name: ownNamespace
                expression: '[request.?namespace.orValue(""), ""]'
              - name: references
                expression: >-
                  [
                    ?variables.spec.?sourceRef.optMap(r, [dyn("sourceRef"), dyn([r])]),
                    ?variables.spec.?chart.?spec.?sourceRef.optMap(r, [dyn("chart.spec.sourceRef"), dyn([r])]),
                    ?variables.spec.?chartRef.optMap(r, [dyn("chartRef"), dyn([r])]),
                    ?variables.spec.?imageRepositoryRef.optMap(r, [dyn("imageRepositoryRef"), dyn([r])])
                  ] + ["sources", "artifacts", "dependsOn", "eventSources", "resources"]
                    .filter(field, field in variables.spec)
                    .map(field, [dyn(field), dyn(variables.spec[field])])
              - name: shareable
                expression: >-
                  ["sourceRef", "chart.spec.sourceRef", "chartRef", "imageRepositoryRef", "sources"]
                    .filter(field, request.kind.kind != "ImageUpdateAutomation")
              - name: crossings
                expression: >-
                  variables.references.map(pair, pair[1]
                    .filter(r, !(r.?namespace.orValue("") in variables.ownNamespace))
                    .filter(r, !(pair[0] in variables.shareable && variables.params.sharedSources.exists(source,
                      source.namespace == r.namespace && source.name == r.?name.orValue("")
                      && source.kind == (pair[0] == "imageRepositoryRef" ? "ImageRepository" : r.?kind.orValue("")))))
                    .map(r, "spec." + string(pair[0]) + " refers to " + string(r.namespace) + "/" + string(r.?name.orValue(""))
                      + ": refer to an object in this namespace"
                      + (pair[0] in variables.shareable ? ", or have it added to sharedSources" : ""))
                  ).filter(messages, size(messages) > 0)
              - name: foreignHealthChecks
                expression: >-
                  variables.spec.?healthChecks.orValue([])
                    .map(check, check.?namespace.orValue(""))
                    .filter(name, !(name in variables.ownNamespace))
            validations:
              - expression: '!variables.appliesManifests || variables.spec.?serviceAccountName.orValue("") != ""'
                message: set spec.serviceAccountName to the service account that Flux is to apply this as
              - expression: '!variables.judged || size(variables.crossings) == 0'
                messageExpression: string(variables.crossings[0][0])
              - expression: >-
                  !variables.appliesManifests || !variables.params.confineTargetNamespace
                  || variables.spec.?targetNamespace.orValue("") in variables.ownNamespace
                messageExpression: >-
                  "spec.targetNamespace names the namespace " + string(variables.spec.targetNamespace)
                  + ": name this object's own, or leave it out"
              - expression: >-
                  !variables.appliesManifests || !variables.params.confineTargetNamespace
                  || size(variables.foreignHealthChecks) == 0
                messageExpression: >-
                  "spec.healthChecks names the namespace " + string(variables.foreignHealthChecks[0])
                  + ": name this object's own, or leave it out"
              - expression: >-
                  !variables.appliesManifests || !variables.params.confineStorageNamespace
                  || variables.spec.?storageNamespace.orValue("") in variables.ownNamespace
                messageExpression: >-
                  "spec.storageNamespace names the namespace " + string(variables.spec.storageNamespace)
                  + ": name this object's own, or leave it out"
              - expression: '!variables.appliesManifests || !variables.params.forbidKubeConfig || !has(variables.spec.kubeConfig)'
                message: "remove spec.kubeConfig: tenants may apply only to this cluster"
