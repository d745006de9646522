# Do ROCm and MIGraphX go into one build, and does one take from the other?
# Compiling needs Docker and AMD's images, and gives size and features. Times also need an AMD GPU.
#
#   ortmatrix run --build --matrix examples/amd.yaml

flavors: [inference]
providers: [rocm, migraphx, rocm+migraphx]
modes: [inference]
