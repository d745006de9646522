#!/bin/sh
# sources.sh PACKAGE...: unpacks each of Debian's source packages into /opt/sources.
set -eu
sed -i 's/^Types: deb$/Types: deb deb-src/' /etc/apt/sources.list.d/*.sources 2>/dev/null || true
sed -i '/^deb /{p;s//deb-src /}' /etc/apt/sources.list 2>/dev/null || true
apt-get update
mkdir /opt/sources /tmp/sources
cd /tmp/sources
for package in "$@"; do
    if [ "$package" = onnx ]; then # without Debian's patches, which make it a shared library
        apt-get source --only-source --download-only --tar-only onnx
        mkdir /opt/sources/onnx
        tar --extract --file onnx_*.orig.tar.* --directory /opt/sources/onnx --strip-components=1
    else
        apt-get source --only-source --download-only "$package"
        dpkg-source --extract "$package"_*.dsc "/opt/sources/$package"
    fi
done
rm -rf /tmp/sources /var/lib/apt/lists/*
