# A cell's image, and Debian's sources of ORT's libraries: its compiled ones can be linked neither in nor for an old glibc.
ARG BASE
FROM ${BASE}

COPY toolkits/sources.sh /tmp/
ARG SOURCES
RUN sh /tmp/sources.sh ${SOURCES}
