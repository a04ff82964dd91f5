apiVersion: constraints.gatekeeper.sh/v1beta1
kind: ImagePolicy
metadata:
  name: images
spec:
  match:
    excludedNamespaces: [kube-system]
  parameters:
    allowedRepositories:
      - registry.example.com/shop
      - docker.io/library
    deniedTags: [latest]
    # To require a cosign signature, and pin each pod to the digest that was signed:
    # signatures:
    #   publicKeys:
    #     - |
    #       -----BEGIN PUBLIC KEY-----
    #       ...
    #       -----END PUBLIC KEY-----
    # To ask a verifier too, and to admit and mark pods while it is down, set this and
    # `spec.failurePolicy: Ignore`:
    # verifierUrl: https://verifier.example.com/review
