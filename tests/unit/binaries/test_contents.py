"""What can be read from a binary's bytes."""

import struct

from ortmatrix.binaries.device_code import cuda_architectures, hip_architectures
from ortmatrix.binaries.kernels import kernel_classes, operators_by_provider


def symbol(namespace, name):
    return (
        f".text._ZN11onnxruntime{len(namespace)}{namespace}21BuildKernelCreateInfoINS0_{len(name)}{name}EEENS_16KernelE"
    )


def test_kernels_are_read_from_mangled_names():
    symbols = [
        symbol("rocm", "kRocmExecutionProvider_Relu_kOnnxDomain_ver6_12_MLFloat16"),
        symbol("rocm", "kRocmExecutionProvider_Relu_kOnnxDomain_ver14_float"),
        symbol("contrib", "kCpuExecutionProvider_BiasGeluGrad_dX_kMSDomain_ver1"),
        symbol("contrib", "kCpuExecutionProvider_Conv_kMSNchwcDomain_ver1_float"),
        ".text._ZN11onnxruntime21BuildKernelCreateInfoIvEENS_16KernelCreateInfoEv",
    ]
    assert operators_by_provider(kernel_classes(symbols)) == {
        "cpu": ["com.microsoft.nchwc::Conv", "com.microsoft::BiasGeluGrad_dX"],
        "rocm": ["ai.onnx::Relu"],
    }


def fatbin(*entries):
    body = b"".join(
        struct.pack("<H2xIQ12xI32x", kind, 64, 8, number) + b"\x50\xed\x55\xba" * 2 for kind, number in entries
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def test_ptx_is_named_only_where_it_has_no_machine_code():
    data = fatbin((2, 75), (1, 75), (1, 90)) + bytes(8) + fatbin((2, 80))
    assert cuda_architectures(data, 0, len(data)) == ["sm_75", "sm_80", "compute_90"]
    assert cuda_architectures(data[:70], 0, 70) == ["sm_75"]


def test_a_hip_bundle_names_its_targets():
    data = b"host-x86_64-unknown-linux-gnu-\0hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-\0hipv4-amdgcn-amd-amdhsa--gfx1100\0"
    assert hip_architectures(data, 0, len(data)) == ["gfx1100", "gfx90a"]
