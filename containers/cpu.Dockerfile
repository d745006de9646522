ARG BASE=debian:trixie-slim
FROM ${BASE}

# The host's certificate authorities, for a mirror or proxy that signs with its own.
COPY host-ca.crt /usr/local/share/ca-certificates/host-ca.crt
COPY install-packages.sh /tmp/
ARG DEPENDENCIES=upstream
ARG PACKAGES=""
RUN sh /tmp/install-packages.sh "${DEPENDENCIES}" clang-19 ${PACKAGES}

# With precompiled headers, clang needs less than half of g++'s time.
ENV CC=clang-19 CXX=clang++-19 ORT_DISABLE_TELEMETRY=1
COPY recipe /opt/recipe
