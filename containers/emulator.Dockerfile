# A cell's image, and qemu-user, which shows it another processor.
ARG BASE
FROM ${BASE}

USER root
RUN apt-get update && apt-get install --yes --no-install-recommends qemu-user && rm -rf /var/lib/apt/lists/*
