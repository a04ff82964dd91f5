apiVersion: constraints.gatekeeper.sh/v1beta1
kind: FluxTenancy
metadata:
  name: flux-tenants
spec:
  match:
    kinds:
      - apiGroups:
          - helm.toolkit.fluxcd.io
          - image.toolkit.fluxcd.io
          - kustomize.toolkit.fluxcd.io
          - notification.toolkit.fluxcd.io
          - source.extensions.fluxcd.io
          - source.toolkit.fluxcd.io
        kinds: ["*"]
    excludedNamespaces: [flux-system]
  parameters:
    sharedSources:
      - {kind: HelmRepository, namespace: flux-system, name: charts}
