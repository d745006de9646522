#!/bin/sh
# Adds ROCm and MIGraphX from Debian's sid to a Debian 13 base, in the layout of AMD's images.
set -eu
export DEBIAN_FRONTEND=noninteractive
install="apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io"

apt-get update
# shellcheck disable=SC2016  # the variable is apt's
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: trixie' | head -n 1)
echo "deb [check-valid-until=no] $mirror sid main" > /etc/apt/sources.list.d/sid.list
printf 'Package: *\nPin: release n=sid\nPin-Priority: 100\n' > /etc/apt/preferences.d/sid
apt-get update

# sid moves. ORT's ROCm provider is written for HIP 6, so another is refused before the download.
hip=$(apt-cache show libamdhip64-dev/sid | sed -n 's/^Version: \([0-9.]*\).*/\1/p' | head -n 1)
case "$hip" in
    6.*) ;;
    *) echo "E: Debian's sid has HIP ${hip:-none}, and this recipe needs HIP 6" >&2; exit 1 ;;
esac

# sid brings a newer glibc and libstdc++. Their headers stay the base's, so that CPU cells' objects serve here too.
dpkg --listfiles libc6-dev | grep '^/usr/include/.*\.h$' | tar --create --file /tmp/headers.tar --files-from - 2>/dev/null
gcc=$(dirname "$(gcc -print-libgcc-file-name)")

$install --target-release sid hipcc libamdhip64-dev hipify-perl libmiopen-dev libhipblas-dev librocblas-dev \
    libhipblaslt-dev libhipfft-dev libhiprand-dev libhipsparse-dev libhipcub-dev librocthrust-dev libroctx-dev \
    librocm-smi-dev libmigraphx-c-dev migraphx-dev
$install libclang-rt-19-dev

tar --extract --file /tmp/headers.tar --directory /
for folder in /usr/lib/llvm-*/bin; do
    echo "--gcc-install-dir=$gcc" > "$folder/$(clang-19 -dumpmachine).cfg"
done

mkdir -p /opt/rocm/.info /opt/rocm/include/rocm-core /opt/rocm/llvm
echo "$hip-0" > /opt/rocm/.info/version
echo "$hip" | awk -F. '{ printf "#define ROCM_VERSION_MAJOR %d\n#define ROCM_VERSION_MINOR %d\n#define ROCM_VERSION_PATCH %d\n", $1, $2, $3 }' \
    > /opt/rocm/include/rocm-core/rocm_version.h
ln -s /usr/include/miopen /opt/rocm/include/miopen
llvm=$(dpkg-query --show --showformat '${Depends}' hipcc | grep --only-matching 'clang-[0-9][0-9]*' | head -n 1)
ln -s "/usr/lib/llvm-${llvm#clang-}/bin" /opt/rocm/llvm/bin

rm /tmp/headers.tar
apt-get clean
rm -rf /var/lib/apt/lists/*
