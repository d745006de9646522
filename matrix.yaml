# yaml-language-server: $schema=matrix.schema.json
# Which ONNX Runtime builds to compare. Every key is optional; `ortmatrix plan` shows the effect.

versions: [1.19.2]                             # the last release with training wheels
flavors: [inference, training, training-apis]  # also training-ops
providers: [cpu, cuda, rocm, migraphx]         # also rocm+migraphx: both in one binary
workloads: [mlp, cnn, transformer]             # or {name: mine, model: model.onnx, inputs: inputs.npz}
gpu_workloads: [resnet50, bert, decoder]       # full size, for the cells that are timed on a GPU
modes: [inference, training]                   # also generate, finetune, ortmodule

# settings: {threads: [1, 2], optimization: all}  # each combination is a row

# exclude:                                     # applied first, then include
#   - {flavor: training-apis, provider: migraphx}
# include:
#   - {id: mine, flavor: inference, provider: cpu, binary: dist/my.whl}
#   - {id: web, provider: webgpu, binary: onnxruntime==1.32.0, plugin: onnxruntime-ep-webgpu==0.4.0}
#   - {id: lto, flavor: inference, provider: cpu, build: {flags: [--enable_lto]}}

# baseline: inference-cpu                      # one baseline for all providers
# reference: onnxruntime==1.19.2               # measured in every run, so that nights compare

# build:                                       # how `--build` compiles
#   source: git                                # upstream's tag; or {git: URL, ref: REF}, {path: DIR}, debian
#   dependencies: upstream                     # or system: the distribution's libraries
#   config: Release
