# A CUDA base for where NVIDIA's images cannot be pulled: Debian's toolkit, and cuDNN from NVIDIA's wheel.
# examples/debian-cuda.yaml has the commands.
ARG BASE=debian:trixie-slim
FROM ${BASE}

RUN sed -i 's/ main$/ main contrib non-free/' /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null; \
    apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends nvidia-cuda-toolkit unzip \
    && apt-get clean \
    && ln -s /usr /usr/local/cuda

# Only unpacked, for their headers: installing the second would download cuDNN from NVIDIA.
RUN cd /tmp && apt-get download libcutlass-dev libcudnn-frontend-dev \
    && dpkg-deb --extract libcutlass-dev_*.deb /opt/cutlass \
    && dpkg-deb --extract libcudnn-frontend-dev_*.deb /opt/cudnn-frontend \
    && printf '%s\n' 'add_library(cudnn_frontend INTERFACE)' 'target_include_directories(cudnn_frontend INTERFACE include)' \
        > /opt/cudnn-frontend/usr/CMakeLists.txt

COPY nvidia_cudnn_cu12-*.whl /tmp/
RUN unzip -qj /tmp/*.whl '*/include/*.h' -d /usr/include \
    && unzip -qj /tmp/*.whl '*/lib/*.so.9' -d /usr/lib \
    && for library in /usr/lib/libcudnn*.so.9; do ln -s "$library" "${library%.9}"; done
