# A gateway, Regate and a demo API. docs/guides/gateways.md walks through it.
name: regate

x-gateway: &gateway
  depends_on:
    regate: {condition: service_healthy}
    api: {condition: service_started}

services:
  regate:
    build: .
    command: [serve, /policy]
    volumes: [./examples/gateway/policy:/policy:ro]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8181/health?bundles")
      interval: 2s
      retries: 30

  api:
    image: python:3.11-slim
    command: [python, /api.py, "0.0.0.0:8000"]
    user: "65532"
    init: true
    volumes: [./examples/gateway/api.py:/api.py:ro]

  envoy:
    <<: *gateway
    image: envoyproxy/envoy:v1.40-latest
    ports: ["127.0.0.1:8080:8080"]
    volumes: [./examples/gateway/envoy.yaml:/etc/envoy/envoy.yaml:ro]

  nginx:
    <<: *gateway
    profiles: [nginx]
    image: nginx:stable-alpine
    ports: ["127.0.0.1:8081:8080"]
    volumes: [./examples/gateway/nginx.conf:/etc/nginx/conf.d/default.conf:ro]

  traefik:
    <<: *gateway
    profiles: [traefik]
    image: traefik:v3.7
    command:
      - --global.checknewversion=false
      - --global.sendanonymoususage=false
      - --entrypoints.web.address=0.0.0.0:8080
      - --providers.file.filename=/etc/traefik/dynamic.yaml
    ports: ["127.0.0.1:8082:8080"]
    volumes: [./examples/gateway/traefik.yaml:/etc/traefik/dynamic.yaml:ro]
