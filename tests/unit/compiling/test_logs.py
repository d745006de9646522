"""A build's log becomes progress, or a cause."""

import pytest

from ortmatrix.compiling.diagnosis import diagnose
from ortmatrix.compiling.ninja import NinjaProgress


@pytest.mark.parametrize(
    ("error", "cause", "cure"),
    [
        ("c++: fatal error: Killed signal terminated program cc1plus", "Killed signal", "out of memory"),
        (
            "-- SHA1 hash of x.zip\n does not match expected value\nCMake Error at x.cmake:1:",
            "CMake Error",
            "changed its hash",
        ),
        ("build [ERROR] - cuda_home and cudnn_home paths must be specified and valid.", "cuda_home", "toolkit"),
        ("build.py: error: unrecognized arguments: --nope", "--nope", "under `flags`"),
        ("x.cc:3:1: warning: unused [-Wno-error]\ny.cc:9:2: error: no member named 'f'", "y.cc:9:2", ""),
    ],
)
def test_a_failed_log_gives_its_first_real_error(error, cause, cure):
    log = f"[1/9] Building error_code.cc.o\n{error}\nninja: build stopped\nsubprocess.CalledProcessError: status 1"
    found = diagnose(log.splitlines())
    assert cause in found[0]
    assert cure in found[1] and bool(cure) == bool(found[1])


def test_the_time_left_follows_ninjas_pace():
    progress = NinjaProgress()
    lines = [progress.read(f"[{done}/600] Building x", now=done * 2) for done in range(1, 301)]
    assert (lines[0], lines[-1]) == ("step 1 of 600", "step 300 of 600, about 10 min left")
    assert progress.read("-- Configuring done") is None
