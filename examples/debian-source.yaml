# Compiles the three flavors from Debian's source of ONNX Runtime 1.21.0, and compares them.
# It needs Docker and Debian's packages: no image registry, no GitHub.
#
#   nox -s matrix -- --build --matrix examples/debian-source.yaml

flavors: [inference, training, training-apis]
providers: [cpu]
build:
  source: debian
  dependencies: system
