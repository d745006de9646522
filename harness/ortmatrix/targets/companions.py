"""The other programs and packages that go with ONNX Runtime, in the versions that fit it."""

# Who writes training artifacts in the checkpoint format that a version reads.
ARTIFACT_MAKERS = {">=1.18": "onnxruntime-training-cpu==1.19.2", "==1.17.*": "onnxruntime-training-cpu==1.17.3"}
ARTIFACT_MAKER_ONNX = "onnx==1.17.0"  # of their own time: a newer one writes models that they refuse
ARTIFACT_MAKER_PYTHON = "3.11"

# ORTModule's last published release works with this PyTorch. conda-forge's build needs no CUDA libraries.
TORCH_PACKAGES = ("pytorch=2.3.1=cpu*", "numpy<2")
ORTMODULE_REQUIREMENTS = (ARTIFACT_MAKER_ONNX, "numpy<2", "setuptools<80")

DOTNET_MAJOR = 8
CSHARP_VERSIONS = ">=1.17"  # the binding trains on OrtValues
LORA_API_LEVEL = 20  # all else that Debian's binding looks up is in every library of those versions

TENSORBOARD = "tensorboard==2.18.0"

# The package that holds each CUDA library, by the CUDA release that a provider library links to.
CUDA_PACKAGES = {
    "11": "nvidia-{}-cu11",
    "12": "nvidia-{}-cu12",
    "13": "nvidia-{}>=10,<14",
}
# By the major versions of CUDA and cuDNN. cuDNN 9.11 dropped the V100.
CUDNN_VERSIONS: dict[tuple[str | None, str | None], str] = {("11", "9"): "==9.10.2.21", ("12", "9"): "==9.10.2.21"}
CUDA_LIBRARIES = ("cuda-runtime", "cuda-nvrtc", "cublas", "cufft", "curand")
