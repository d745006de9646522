# A "-complete" base brings HIP, rocBLAS, hipBLASLt, hipFFT, MIOpen and RCCL in /opt/rocm.
ARG BASE=rocm/dev-ubuntu-22.04:6.1.2-complete
FROM ${BASE}

# The host's certificate authorities, for a mirror or proxy that signs with its own.
COPY host-ca.crt /usr/local/share/ca-certificates/host-ca.crt
COPY install-packages.sh /tmp/
ARG DEPENDENCIES=upstream
ARG PACKAGES=""
# The ROCm provider is made from the CUDA sources by hipify-perl.
RUN sh /tmp/install-packages.sh "${DEPENDENCIES}" perl ${PACKAGES}

ENV PATH=/opt/rocm/bin:${PATH} CMAKE_PREFIX_PATH=/opt/rocm LD_LIBRARY_PATH=/opt/rocm/lib ORT_DISABLE_TELEMETRY=1
COPY recipe /opt/recipe
