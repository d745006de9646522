# ROCm and MIGraphX from Debian's packages, for `dependencies: system`.
ARG BASE=debian:trixie-slim
FROM ${BASE}

# The same first steps as cpu.Dockerfile, so that the two share those layers and their compiled objects.
COPY host-ca.crt /usr/local/share/ca-certificates/host-ca.crt
COPY install-packages.sh /tmp/
ARG DEPENDENCIES=upstream
ARG PACKAGES=""
RUN sh /tmp/install-packages.sh "${DEPENDENCIES}" clang-19 ${PACKAGES}

COPY toolkits/amd.sh /tmp/
RUN sh /tmp/amd.sh
# libstdc++ asks whether these exist. An object that had seen them would not serve a cell whose image has none.
RUN rm -r /usr/lib/llvm-19/lib/clang/19/include/sanitizer

ENV CC=clang-19 CXX=clang++-19 ORT_DISABLE_TELEMETRY=1
COPY recipe /opt/recipe
