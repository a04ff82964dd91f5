# Three of the shipped packs. They need no template and no `match`.
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: PodSecurity
metadata:
  name: pod-security
spec:
  parameters:
    defaults:
      enforce: baseline
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: ImagePolicy
metadata:
  name: images
spec:
  parameters:
    allowedRepositories: [registry.example.com/shop]
    deniedTags: [latest]
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: FluxTenancy
metadata:
  name: flux-tenants
