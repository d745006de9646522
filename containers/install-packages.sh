#!/bin/sh
# install-packages.sh DEPENDENCIES [PACKAGE...]: what every image needs to build ORT and run a worker.
set -eu
dependencies=$1
shift

tools="build-essential ca-certificates ccache cmake git ninja-build pkgconf rsync zlib1g-dev
       python3-dev python3-flatbuffers python3-numpy python3-packaging python3-protobuf
       python3-setuptools python3-wheel"
libraries=""
if [ "$dependencies" = system ]; then
    libraries="protobuf-compiler libabsl-dev libboost-dev libcpuinfo-dev libcxxopts-dev libdlpack-dev
               libeigen3-dev libflatbuffers-dev libhowardhinnant-date-dev libmsgsl-dev libonnx-dev
               libprotobuf-dev libpthreadpool-dev libre2-dev libsafeint-dev nlohmann-json3-dev
               python3-onnx python3-pybind11"
fi

export DEBIAN_FRONTEND=noninteractive
# Before, for a mirror that needs the host's certificates; again after, where the base had none to add them to.
update-ca-certificates >/dev/null 2>&1 || true
apt-get update
# shellcheck disable=SC2086  # the lists are meant to split
apt-get install --yes --no-install-recommends $tools $libraries "$@"
update-ca-certificates
# The older toolkits come on Ubuntu 22.04, whose CMake is too old for every release.
if dpkg --compare-versions "$(dpkg-query --show --showformat '${Version}' cmake)" lt 3.28; then
    apt-get install --yes --no-install-recommends python3-pip
    PIP_BREAK_SYSTEM_PACKAGES=1 PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
        python3 -m pip install --no-cache-dir --only-binary :all: cmake==3.31.6
fi
apt-get clean
rm -rf /var/lib/apt/lists/*
