# Three flavors by four providers, and ROCm with MIGraphX in one binary, from Debian's source of 1.21.0.
# It needs Docker and Debian's packages: no image registry, no GitHub and no GPU. docs/building.md says what it costs.
#
#   nox -s matrix -- --build --matrix examples/twelve-cells.yaml --only inference-cpu --only inference-migraphx

flavors: [inference, training, training-apis]
providers: [cpu, cuda, rocm, migraphx]
include:
  - {flavor: inference, provider: rocm+migraphx}
build:
  source: debian
  dependencies: system
  architectures: [80, gfx90a]   # one for each vendor: every further one compiles the device code again
