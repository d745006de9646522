"""A patch changes a tree that has its fault, leaves a mended one alone, and is missed aloud in any other."""

import runpy
from dataclasses import asdict

import pytest

from ortmatrix.compiling.faults import Faults, find_faults
from ortmatrix.targets.patches import PATCHES
from support import ROOT

apply_patches = runpy.run_path(str(ROOT / "containers" / "recipe" / "patches.py"))["apply_patches"]

MIGRAPHX, SPIN = "onnxruntime/core/providers/migraphx", "onnxruntime/core/common/spin_pause.cc"
PROVIDER, TRANSFER = f"{MIGRAPHX}/migraphx_execution_provider.cc", f"{MIGRAPHX}/gpu_data_transfer.cc"
EIGEN = "gitlab.com/libeigen/eigen/-/archive/e7248b26aa/eigen.zip"
FAULTY = {
    "cmake/deps.txt": f"""eigen;https://{EIGEN};be8be39fdbc6e60e94fa7870b280707069b5b81a
        later;https://gitlab.com/libeigen/eigen/-/archive/1d8b82b0aa/e.zip;5ea4d05e62d7f954a46b3213f9b2535bdd866803""",
    SPIN: "void nap() { __builtin_ia32_tpause(0, deadline); }",
    "tools/ci_build/amd_hipify.py": "start([hipify_perl_path, file])",
    PROVIDER: """void load() {
        settings.set_external_data_path(model_path_.folder());
        hipMemcpy(output_data, result.data(), size, hipMemcpyDeviceToDevice); }""",
    TRANSFER: """void Mover::CopyTensor() { hipMemcpy(to, from, 1, hipMemcpyHostToDevice); }
        void Mover::CopyTensorAsync(Stream& stream) { hipMemcpy(to, from, 2, hipMemcpyHostToDevice); }""",
    "setup.py": "is_migraphx = False\n",
    "onnxruntime/core/providers/rocm/roctracer_manager.h": "#include <roctracer.h>",
    "cmake/CMakeLists.txt": 'target_compile_options(all PRIVATE "$<$<X:CUDA>:SHELL:--pass ${FLAG}>")',
    "cmake/onnxruntime_providers_amd.cmake": """
        target_link_libraries(onnxruntime_providers_rocm PRIVATE onnxruntime_training)
        target_link_libraries(onnxruntime_providers_migraphx PRIVATE onnxruntime_training)
        if(ENABLE_TRAINING) target_include_directories(onnxruntime_providers_rocm PRIVATE more)""",
    "cmake/onnxruntime_rocm_hipify.cmake": 'set(training_ops_excluded_files "other.cc")',
    "orttraining/orttraining/training_ops/rocm/rocm_training_kernels.cc": "BuildKernelCreateInfo<K(1, YieldOp)>,",
}


def write(tree, files):
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
    return tree


def patches_of(name):
    return [patch for patch in PATCHES if patch.files == name]


@pytest.fixture
def patched(tmp_path):
    assert find_faults(write(tmp_path, FAULTY), PATCHES) == Faults(found=list(PATCHES))
    apply_patches(tmp_path, [asdict(patch) for patch in PATCHES])
    return tmp_path


def test_every_patch_knows_a_tree_that_it_has_mended(patched):
    assert find_faults(patched, PATCHES) == Faults()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (SPIN, "{ _tpause(0, deadline); }"),
        (TRANSFER, "hipMemcpy(to, from, 1, hipMemcpyHostToDevice);"),  # this copy has no stream
        (TRANSFER, "WithStream(to, from, 2, hipMemcpyHostToDevice, static_cast<hipStream_t>(stream.GetHandle()));"),
        (PROVIDER, "size, hipMemcpyDeviceToDevice, static_cast<hipStream_t>(ctx.GetGPUComputeStream()));"),
        (
            "cmake/deps.txt",
            "https://github.com/eigen-mirror/eigen/archive/e7248b26aa/eigen.zip;61418a349000ba7744a3ad03cf5071f22ebf860a",
        ),
    ],
)
def test_what_the_patches_write(patched, name, text):
    assert text in (patched / name).read_text()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (SPIN, "void nap() { __builtin_ia32_tpause (0, deadline); }"),
        (TRANSFER, "void Mover::CopyTensorAsync() { hipMemcpy(to, from, size(), hipMemcpyHostToDevice); }"),
        ("cmake/deps.txt", "eigen;https://example.invalid/eigen.zip;be8be39fdbc6e60e94fa7870b280707069b5b81a"),
    ],
)
def test_a_fault_whose_lines_have_changed_is_not_taken_for_mended(tmp_path, name, text):
    (remark,) = find_faults(write(tmp_path, {name: text}), patches_of(name)).remarks()
    assert remark.startswith(f"not made, as {name} does not have the lines")


def test_nor_is_one_whose_file_is_gone(tmp_path):
    assert find_faults(tmp_path, PATCHES) == Faults(unplaced=list(PATCHES))


def test_a_tree_that_was_mended_in_another_way_is_left_alone(tmp_path):
    declared = """model_path_ = graph.path();
        settings.set_external_data_path(model_path_.folder());
        hipMemcpyWithStream(output_data, result, size, kind, own);"""
    write(tmp_path, {PROVIDER: declared, "cmake/deps.txt": f"eigen;https://{EIGEN};{'1' * 40}"})
    assert find_faults(tmp_path, patches_of(PROVIDER) + patches_of("cmake/deps.txt")) == Faults()


def test_a_tree_keeps_the_eigen_of_its_own_mirror(tmp_path):
    write(tmp_path, {"cmake/deps.txt": FAULTY["cmake/deps.txt"].splitlines()[0], f"mirror/{EIGEN}": "the original"})
    assert find_faults(tmp_path, patches_of("cmake/deps.txt")) == Faults()
