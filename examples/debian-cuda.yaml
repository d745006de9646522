# Configures a CUDA build with Debian's source and toolkit, where NVIDIA's images cannot be pulled.
#
#   pip download --no-deps --dest cudnn 'nvidia-cudnn-cu12==9.1.*'
#   docker build --file examples/debian-cuda.Dockerfile --tag debian-cuda cudnn
#   ortmatrix build --configure-only --matrix examples/debian-cuda.yaml
#
# Without any registry, add `--build-arg BASE=ortmatrix-base:trixie`: a CPU build leaves that image.

flavors: [inference, training, training-apis]
providers: [cuda]
build:
  source: debian
  dependencies: system
  base_image: debian-cuda
  compiler: gcc-13          # the newest that this nvcc takes
  architectures: [80]
  defines:
    FETCHCONTENT_SOURCE_DIR_CUTLASS: /opt/cutlass/usr
    FETCHCONTENT_SOURCE_DIR_CUDNN_FRONTEND: /opt/cudnn-frontend/usr
    # These need CUTLASS's examples, which Debian does not package.
    onnxruntime_USE_FLASH_ATTENTION: "OFF"
    onnxruntime_USE_MEMORY_EFFICIENT_ATTENTION: "OFF"
