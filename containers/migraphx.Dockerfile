# ROCm and MIGraphX, so this image also builds rocm+migraphx. The base lists AMD's package repository.
ARG BASE=rocm/dev-ubuntu-22.04:6.1.2-complete
FROM ${BASE}

# The host's certificate authorities, for a mirror or proxy that signs with its own.
COPY host-ca.crt /usr/local/share/ca-certificates/host-ca.crt
COPY install-packages.sh /tmp/
ARG DEPENDENCIES=upstream
ARG PACKAGES=""
RUN sh /tmp/install-packages.sh "${DEPENDENCIES}" perl half migraphx migraphx-dev ${PACKAGES}

ENV PATH=/opt/rocm/bin:${PATH} CMAKE_PREFIX_PATH=/opt/rocm LD_LIBRARY_PATH=/opt/rocm/lib ORT_DISABLE_TELEMETRY=1
COPY recipe /opt/recipe
