apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: imagepolicy
  annotations:
    regate.dev/package: regate.image_policy
    description: Which images a pod may use, who must have signed them, and what happens in an outage.
    regate.dev/default-match: '{"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}'
    # An error would leave no mark, so only an outage of a registry or the verifier may be ignored.
    regate.dev/errors-count: "true"
spec:
  crd:
    spec:
      names:
        kind: ImagePolicy
      validation:
        openAPIV3Schema:
          type: object
          # Or else a pod's author would choose which hosts Regate contacts.
          not: {required: [signatures], not: {required: [allowedRepositories]}}
          properties:
            allowedRepositories:
              description: Registries, or paths in them, matched on whole segments. Without it, any.
              type: array
              minItems: 1
              items:
                type: string
                # No scheme, tag, digest or wildcard: none of them would ever match.
                pattern: '^([A-Za-z0-9._-]+|\[[A-Fa-f0-9:]+\])(:[0-9]+)?(/[a-z0-9._-]+)*/?$'
            requireDigest:
              description: Every image must be pinned with @sha256.
              type: boolean
            deniedTags:
              description: Exact tags. An image with neither tag nor digest has the tag "latest".
              type: array
              items:
                type: string
                pattern: '^[A-Za-z0-9_][A-Za-z0-9_.-]*$'
            signatures:
              description: Every image needs a cosign signature, and is pinned. Needs allowedRepositories.
              type: object
              required: [publicKeys]
              properties:
                publicKeys:
                  description: PEM public keys. A signature by any one of them will do.
                  type: array
                  minItems: 1
                  items:
                    type: string
                    pattern: '^\s*(-----BEGIN PUBLIC KEY-----[A-Za-z0-9+/=\s]+-----END PUBLIC KEY-----\s*)+$'
                usePullSecrets:
                  description: Log in with the pod's imagePullSecrets, which Regate must be allowed to get.
                  type: boolean
                otherHosts:
                  description: The token services and blob stores that a registry may send Regate on to.
                  type: array
                  items:
                    type: string
                    pattern: '^(\*\.)?[a-z0-9][a-z0-9.-]*(:[0-9]+)?$'
                caCert:
                  description: PEM certificates to trust for registries, beside the system's.
                  type: string
                  pattern: '-----BEGIN CERTIFICATE-----'
                timeoutSeconds:
                  description: How long to wait for each answer of a registry.
                  type: number
                  minimum: 0.01
                  maximum: 15
                  default: 2
                cacheSeconds:
                  description: How long a verified digest is trusted without asking again.
                  type: integer
                  minimum: 0
                  maximum: 86400
                  default: 300
            verifierUrl:
              description: A service that answers an ImageReview.
              type: string
              pattern: '^https?://[^/\s?#]+\S*$'
            verifierCaCert:
              description: PEM certificates to trust for the verifier, in place of the system's.
              type: string
              pattern: '-----BEGIN CERTIFICATE-----'
            verifierTimeoutSeconds:
              description: How long to wait for the verifier. A review that is short of time waits less.
              type: number
              minimum: 0.01
              maximum: 4
              default: 2
  targets:
    - target: admission.k8s.gatekeeper.sh
