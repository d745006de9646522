# Do ROCm and MIGraphX go into one build, and does one take from the other?
# Compiling needs only Docker, and gives sizes, features and kernels. Times also need an AMD GPU: name its architecture.
#
#   ortmatrix run --build --matrix examples/amd.yaml

flavors: [inference]
providers: [rocm, migraphx, rocm+migraphx]
modes: [inference]
build:
  source: debian
  dependencies: system
  architectures: [gfx90a]
