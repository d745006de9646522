# A cell's image, and qemu-user, which shows it another processor.
ARG BASE
FROM ${BASE}

USER root
RUN apt-get update && apt-get install --yes --no-install-recommends qemu-user && rm -rf /var/lib/apt/lists/*
# An earlier one has no AVX, and would show every x86 processor as an old one.
RUN dpkg --compare-versions "$(dpkg-query --show --showformat '${Version}' qemu-user)" ge 1:7.2 \
    || { echo "error: the qemu-user of this image is older than 7.2"; exit 1; }
