# Publishes the image and the chart for a tag. It has never run: see docs/development.md.
name: release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read
  packages: write

jobs:
  publish:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Check that the tag is the version
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" pyproject.toml
          grep -Fx "version: $version" deploy/helm/regate/Chart.yaml
          grep -Fx "appVersion: $version" deploy/helm/regate/Chart.yaml
          echo "VERSION=$version" >> "$GITHUB_ENV"
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_ENV"

      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4

      # Before anything is pushed, so that a faulty chart leaves no half of a release.
      - name: Package the chart
        run: |
          sed -i "s|^  repository: regate$|  repository: $REGISTRY/regate|" deploy/helm/regate/values.yaml
          helm lint --strict deploy/helm/regate --set controller.enabled=true
          helm template deploy/helm/regate | grep -F "image: \"$REGISTRY/regate:$VERSION\""
          helm package deploy/helm/regate --destination "$RUNNER_TEMP"

      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}

      - name: Publish the image
        uses: docker/build-push-action@v6
        with:
          context: .
          push: true
          tags: ${{ env.REGISTRY }}/regate:${{ env.VERSION }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ env.VERSION }}
          provenance: mode=max
          sbom: true

      # Helm uses the credentials that Docker has stored.
      - name: Publish the chart
        run: helm push "$RUNNER_TEMP/regate-$VERSION.tgz" "oci://$REGISTRY/charts"
