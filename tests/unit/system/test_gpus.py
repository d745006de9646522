"""Which GPUs a process may use, and whether a binary has code for them. The GPUs are stand-ins; nothing is timed."""

import os

import pytest

from ortmatrix.errors import Skipped
from ortmatrix.measure.device_fit import needs_compiling
from ortmatrix.system import gpus


@pytest.mark.parametrize(
    ("visible", "devices"),
    [(None, ["GPU-aa", "GPU-bb"]), ("1", ["GPU-bb"]), ("GPU-b,0", ["GPU-bb", "GPU-aa"]), ("", []), ("-1", [])],
)
def test_only_the_visible_nvidia_gpus_count(tmp_path, monkeypatch, visible, devices):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho '0, GPU-aa, 7.0, Old'; echo '1, GPU-bb, 9.0, New, large'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    found = gpus.find.__wrapped__("nvidia")
    assert [gpu.device for gpu in found] == devices
    assert {(gpu.name, gpu.architecture) for gpu in found} <= {("Old", "sm_70"), ("New, large", "sm_90")}


def test_an_amd_gpu_is_known_by_its_target_and_render_node(tmp_path, monkeypatch):
    for number, text in enumerate(["gfx_target_version 0\n", "gfx_target_version 90010\ndrm_render_minor 129\n"]):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "properties").write_text(text)
    monkeypatch.setattr(gpus, "AMD_COMPUTE", tmp_path)
    monkeypatch.setattr(gpus, "AMD_TOPOLOGY", tmp_path)
    assert gpus.find.__wrapped__("amd") == [gpus.Gpu("AMD gfx90a", "gfx90a", "/dev/dri/renderD129")]


@pytest.mark.parametrize(
    ("architectures", "gpu", "compiles"),
    [(["sm_80"], "sm_86", False), (["sm_80"], "sm_90", True), (["compute_80"], "sm_80", True), (None, "sm_90", False)],
)
def test_a_newer_gpu_compiles_ptx_first(architectures, gpu, compiles):
    assert needs_compiling(architectures, gpu) == compiles


@pytest.mark.parametrize(
    ("architectures", "gpu", "cure"), [(["sm_80"], "sm_75", "75"), (["gfx90a"], "gfx942", "gfx942")]
)
def test_a_gpu_that_the_binary_has_no_code_for_is_refused(architectures, gpu, cure):
    with pytest.raises(Skipped, match=rf"architectures: \[{cure}]"):
        needs_compiling(architectures, gpu)
