# The same PyTorch models and data with ORTModule and without. The first run installs PyTorch with
# micromamba, and compiles ORTModule's extensions with g++, which takes a few minutes.
#
#   nox -s matrix -- --matrix examples/ortmodule.yaml --budget 45

flavors: [inference, training, training-apis]
providers: [cpu]
modes: [ortmodule]
workloads: [transformer, torch-interop]  # the second uses ATen fallback and a custom autograd function
