#!/bin/sh
# Adds Debian's CUDA toolkit to a Debian base, in the layout of NVIDIA's images.
set -eu
export DEBIAN_FRONTEND=noninteractive

sed -i 's/ main$/ main contrib non-free/' /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null || true
apt-get update
apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io nvidia-cuda-toolkit g++-13
ln -s /usr /usr/local/cuda

# Only unpacked, for their headers: installing the second would download cuDNN from NVIDIA.
cd /tmp
apt-get download libcutlass-dev libcudnn-frontend-dev
dpkg-deb --extract libcutlass-dev_*.deb /opt/cutlass
dpkg-deb --extract libcudnn-frontend-dev_*.deb /opt/cudnn-frontend
cat > /opt/cudnn-frontend/usr/CMakeLists.txt <<END
add_library(cudnn_frontend INTERFACE)
target_include_directories(cudnn_frontend INTERFACE include)
END

rm ./*.deb
apt-get clean
rm -rf /var/lib/apt/lists/*
