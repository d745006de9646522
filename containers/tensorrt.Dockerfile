# CUDA's image with TensorRT. The base lists NVIDIA's package repository.
ARG BASE=nvidia/cuda:12.5.1-cudnn-devel-ubuntu22.04
FROM ${BASE}

# The host's certificate authorities, for a mirror or proxy that signs with its own.
COPY host-ca.crt /usr/local/share/ca-certificates/host-ca.crt
COPY install-packages.sh /tmp/
ARG DEPENDENCIES=upstream
ARG PACKAGES=""
# PACKAGES names libnvinfer-dev=VERSION, unless the base has TensorRT. Its other packages must have that same
# version, and apt would take the newest.
RUN tensorrt=""; \
    for package in ${PACKAGES}; do case "$package" in libnvinfer-dev=*) \
        printf 'Package: libnvinfer* libnvonnxparsers*\nPin: version %s\nPin-Priority: 1001\n' "${package#*=}" \
            > /etc/apt/preferences.d/tensorrt; \
        tensorrt="libnvinfer-plugin-dev libnvonnxparsers-dev" ;; \
    esac; done; \
    sh /tmp/install-packages.sh "${DEPENDENCIES}" ${tensorrt} ${PACKAGES}

# These stand in for an older driver only on data-centre GPUs, and on any other give error 804.
RUN rm -rf /usr/local/cuda/compat /usr/local/cuda-*/compat
ENV PATH=/usr/local/cuda/bin:${PATH} NVIDIA_DRIVER_CAPABILITIES=compute,utility ORT_DISABLE_TELEMETRY=1
COPY recipe /opt/recipe
