#!/bin/sh
# glibc.sh MACHINE: gives the parts of /opt/old-system the names that recipe/glibc.cmake and the workers use.
set -eu
cd /opt/old-system
ln -s "$1"-conda-linux-gnu/sysroot sysroot
ln -s lib/gcc/"$1"-conda-linux-gnu/* gcc
printf '!<arch>\n' > gcc/libatomic.a # ORT names it, and uses nothing of it

# The libraries that are only headers. The rest of /usr/include belongs to the image's own glibc, and must not be seen.
for name in boost date dlpack eigen3 gsl nlohmann; do
    [ ! -e "/usr/include/$name" ] || ln -s "/usr/include/$name" sysroot/usr/include/
done

# With that loader, nothing of the image's own libraries can be found.
root=$PWD/sysroot
loader="$(echo "$root"/lib64/ld-linux*.so.*) --inhibit-cache --library-path $root/lib64:$root/usr/lib64"
printf '#!/bin/sh\nexec %s %s "$@"\n' "${TARGET_MACHINE:+qemu-$TARGET_MACHINE}" "$loader" > /usr/local/bin/on-old-glibc
printf '#!/bin/sh\nexec on-old-glibc %s/bin/python3 "$@"\n' "$PWD" > /usr/local/bin/old-python
chmod +x /usr/local/bin/on-old-glibc /usr/local/bin/old-python
old-python -c "import ctypes, json, socket"
