# Regate starts and serves fastest on 3.11: see docs/performance.md.
FROM python:3.11-slim AS build
RUN python -m venv /opt/regate
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY policies policies
COPY service service
RUN /opt/regate/bin/pip install --no-cache-dir ".[all]"

FROM python:3.11-slim
# regopy's wheel links to libatomic and does not include it.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libatomic1 \
    && rm -rf /var/lib/apt/lists/*
# The base image has no bytecode for the standard library, and the user could not write any.
RUN python -m compileall -q -x '/tests?/' /usr/local/lib/python3.11
COPY --from=build /opt/regate /opt/regate
# For a manifest whose command names OPA's program.
RUN ln -s /opt/regate/bin/regate /opa && ln -s regate /opt/regate/bin/opa
# Inside a container, loopback is out of reach even for a published port.
ENV PATH=/opt/regate/bin:$PATH \
    REGATE_GRPC=0.0.0.0:9191 \
    REGATE_HTTP=0.0.0.0:8181
# The user has no home. Mount a volume here to keep the cache of remote bundles.
ENV XDG_CACHE_HOME=/tmp/cache
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
EXPOSE 8181 9191
ENTRYPOINT ["regate"]
CMD ["--help"]
