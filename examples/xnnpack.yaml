# XNNPACK beside ORT's own CPU kernels, in one binary, from Debian's source and Debian's XNNPACK.
# It needs Docker and Debian's packages.
#
#   ortmatrix run --build --matrix examples/xnnpack.yaml --across provider

flavors: [inference]
providers: [xnnpack]
modes: [inference]
build:
  source: debian
  dependencies: system
