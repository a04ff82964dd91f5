"""Authorization for API gateways: Envoy's `ext_authz`, nginx's `auth_request` and Traefik's
`forwardAuth`. All three give a policy the input of opa-envoy-plugin, and read its answer."""
