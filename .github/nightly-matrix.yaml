# Which ONNX Runtime builds to compare. Every key is optional; `ortmatrix plan` shows the effect.

versions: [1.19.2]                             # the last release with training wheels
flavors: [inference, training, training-apis]  # also training-ops
providers: [cpu, cuda, rocm, migraphx]         # also rocm+migraphx: both in one binary
workloads: [mlp, cnn, transformer]             # or {name: mine, model: model.onnx, inputs: inputs.npz}
gpu_workloads: [resnet50, bert, decoder]       # full size, for the cells that are timed on a GPU
modes: [inference, training]                   # also finetune, ortmodule

# exclude:                                     # applied first, then include
#   - {flavor: training-apis, provider: migraphx}
# include:
#   - {id: mine, flavor: inference, provider: cpu, binary: dist/my.whl}
#   - {id: lto, flavor: inference, provider: cpu, build: {flags: [--enable_lto]}}

# baseline: inference-cpu                      # one baseline for all providers

# build:                                       # how `--build` compiles
#   source: git                                # upstream's tag; or {git: URL, ref: REF}, {path: DIR}, debian
#   dependencies: upstream                     # or system: the distribution's libraries
#   config: Release

# Measured beside the cells in every run, so that nights compare. Keep them as `versions` moves on.
# Upstream publishes no wheel for AMD GPUs: add the path or URL of your own.
reference:
  - onnxruntime==1.19.2
  - onnxruntime-gpu==1.19.2
  - onnxruntime-training-cpu==1.19.2
  - onnxruntime-training==1.19.2
