# A cell's image, and an old system: the glibc and the C++ library to build against, and a Python to run on them.
ARG BASE
FROM ${BASE}

COPY old-system /opt/old-system
COPY toolkits/glibc.sh /tmp/
ARG MACHINE
RUN sh /tmp/glibc.sh "${MACHINE}"
