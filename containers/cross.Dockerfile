# Compiles for another processor, and runs what it compiled under qemu-user.
ARG BASE=debian:trixie-slim
FROM ${BASE}

# The same first steps as cpu.Dockerfile, so that the two share those layers.
COPY host-ca.crt /usr/local/share/ca-certificates/host-ca.crt
COPY install-packages.sh /tmp/
ARG DEPENDENCIES=upstream
ARG PACKAGES=""
RUN sh /tmp/install-packages.sh "${DEPENDENCIES}" clang-19 ${PACKAGES}

COPY toolkits/cross.sh /tmp/
ARG MACHINE=aarch64
ARG DEBIAN_MACHINE=arm64
RUN sh /tmp/cross.sh "${DEPENDENCIES}" "${MACHINE}" "${DEBIAN_MACHINE}"

ENV CC=clang-19 CXX=clang++-19 TARGET_MACHINE=${MACHINE} ORT_DISABLE_TELEMETRY=1
COPY recipe /opt/recipe
