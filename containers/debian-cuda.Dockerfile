# CUDA from Debian's packages and cuDNN from NVIDIA's wheel, for `dependencies: system`.
ARG BASE=debian:trixie-slim
FROM ${BASE}

# The same first steps as cpu.Dockerfile, so that the two share those layers and their compiled objects.
COPY host-ca.crt /usr/local/share/ca-certificates/host-ca.crt
COPY install-packages.sh /tmp/
ARG DEPENDENCIES=upstream
ARG PACKAGES=""
RUN sh /tmp/install-packages.sh "${DEPENDENCIES}" clang-19 ${PACKAGES}

COPY toolkits/cuda.sh /tmp/
RUN sh /tmp/cuda.sh
COPY cudnn/include /usr/include
COPY cudnn/lib /usr/lib
RUN for library in /usr/lib/libcudnn*.so.9; do ln -s "$library" "${library%.9}"; done && ldconfig

# This nvcc takes no newer host compiler. Files without device code are clang's.
ENV CC=/usr/bin/clang-19 CXX=/usr/bin/clang++-19 CUDAHOSTCXX=/usr/bin/g++-13
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility ORT_DISABLE_TELEMETRY=1
COPY recipe /opt/recipe
