apiVersion: constraints.gatekeeper.sh/v1beta1
kind: FluxTenancy
metadata:
  name: flux-tenants
spec:
  match:
    excludedNamespaces: [flux-system]
  parameters:
    sharedSources:
      - {kind: HelmRepository, namespace: flux-system, name: charts}
