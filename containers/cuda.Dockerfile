# The base brings the toolkit in /usr/local/cuda and cuDNN in /usr. The driver comes from the host at run time.
ARG BASE=nvidia/cuda:12.5.1-cudnn-devel-ubuntu22.04
FROM ${BASE}

# The host's certificate authorities, for a mirror or proxy that signs with its own.
COPY host-ca.crt /usr/local/share/ca-certificates/host-ca.crt
COPY install-packages.sh /tmp/
ARG DEPENDENCIES=upstream
ARG PACKAGES=""
RUN sh /tmp/install-packages.sh "${DEPENDENCIES}" ${PACKAGES}

# These stand in for an older driver only on data-centre GPUs, and on any other give error 804.
RUN rm -rf /usr/local/cuda/compat /usr/local/cuda-*/compat
ENV PATH=/usr/local/cuda/bin:${PATH} NVIDIA_DRIVER_CAPABILITIES=compute,utility ORT_DISABLE_TELEMETRY=1
COPY recipe /opt/recipe
