#!/bin/sh
# cross.sh DEPENDENCIES MACHINE DEBIAN_MACHINE: adds another processor's libraries, its linker and its emulator.
set -eu
machine=$2 debian=$3
export DEBIAN_FRONTEND=noninteractive

python=$(basename "$(readlink -f /usr/bin/python3)")
libraries="libstdc++-$(gcc -dumpversion)-dev zlib1g-dev libexpat1 lib$python-stdlib"
if [ "$1" = system ]; then
    libraries="$libraries libabsl-dev libboost-dev libcpuinfo-dev libdlpack-dev libflatbuffers-dev
               libhowardhinnant-date-dev libonnx-dev libprotobuf-dev libpthreadpool-dev libre2-dev"
fi
dpkg --add-architecture "$debian"
apt-get update
# shellcheck disable=SC2046,SC2086  # the list is meant to split
apt-get install --yes --no-install-recommends qemu-user "binutils-$(echo "$machine" | tr _ -)-linux-gnu" \
    $(printf "%s:$debian " $libraries)

# The worker needs that processor's Python. Its package cannot be installed beside this machine's.
cd /tmp
apt-get download "$python-minimal:$debian"
dpkg-deb --extract "$python"-minimal_*.deb unpacked
cp "unpacked/usr/bin/$python" "/usr/bin/$python-$machine"
printf '#!/bin/sh\nexec qemu-%s /usr/bin/%s "$@"\n' "$machine" "$python-$machine" > /usr/local/bin/emulated-python
chmod +x /usr/local/bin/emulated-python
emulated-python -c "import ctypes, json, socket"

rm -rf ./*.deb unpacked /var/lib/apt/lists/*
apt-get clean
