# Traefik's dynamic configuration. docker-compose.yml has the flags that load it.
http:
  routers:
    api:
      rule: PathPrefix(`/`)
      middlewares: [authorize]
      service: api

  middlewares:
    authorize:
      forwardAuth:
        address: http://regate:8181/v1/authorize/traefik
        # Or a client could name the method and path to be judged.
        trustForwardHeader: false
        # These replace the client's own, and remove them when the policy sets none.
        authResponseHeaders: [X-User, X-Tenant]

  services:
    api:
      loadBalancer:
        servers:
          - url: http://api:8000
