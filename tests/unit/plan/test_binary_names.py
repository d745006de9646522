"""However a binary is spelled, it is the version that was named, or it is refused."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement

from ortmatrix.errors import InputError
from ortmatrix.plan.binary_names import locate_binary
from ortmatrix.targets.releases import RELEASES

NOWHERE = Path("/nonexistent")
NAMES = ["", "onnxruntime", "ONNXRuntime", "onnxruntime-gpu", "onnxruntime_gpu", "onnxruntime.gpu", "ort", "onnx"]
JOINS = ["", " ", "@", " @ ", "@v", "=", "==", " == ", "===", "==v", ":", "-", "_", "/", "#", "-v", "@^", "@~", "."]


@settings(max_examples=600)
@given(
    st.sampled_from(NAMES), st.sampled_from(JOINS), st.sampled_from(list(RELEASES)), st.sampled_from(["", " ", "\n"])
)
def test_any_spelling_gives_the_version_that_it_names_or_is_refused(name, join, version, padding):
    try:
        requirement = Requirement(locate_binary(f"{padding}{name}{join}{version}{padding}", NOWHERE))
    except InputError as refusal:
        assert refusal.cure
    else:
        assert list(requirement.specifier.filter(RELEASES)) == [version]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("onnxruntime@1.19.2", "onnxruntime==1.19.2"),
        ("v1.19.2", "onnxruntime==1.19.2"),
        ("ONNXRuntime_GPU=1.19.2", "onnxruntime-gpu==1.19.2"),
        ("latest", "onnxruntime"),
        ("onnxruntime@latest", "onnxruntime"),
    ],
)
def test_the_spellings_of_other_tools_are_understood(typed, meant):
    assert locate_binary(typed, NOWHERE) == meant


@pytest.mark.parametrize("word", ["main", "build", "nightly", "cuda", "onnxruntimee", "my-onnxruntime", "ort-old"])
def test_no_word_is_installed_by_guess(cli, word):
    assert "nor one of ONNX Runtime's packages" in cli("compare", word, status=2).err
