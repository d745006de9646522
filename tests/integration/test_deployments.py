"""What people already have: environments, images, custom operators and test data."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from docker.types import Mount
from uv import find_uv_bin

from models import classifier, make_model, node, normal, save, tensor
from ortmatrix.binaries.downloads import download_wheel
from ortmatrix.binaries.environments import site_packages
from support import INFERENCE, QUICK


def state_of(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_an_environment_is_measured_and_left_as_it_was(cli, inference_wheel):
    venv = cli.folder / "service"
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", inference_wheel.python.resolve(), venv], check=True)
    assert "has no onnxruntime package" in cli("inspect", "service", status=1).out
    source, site = site_packages(inference_wheel.python), site_packages(venv / "bin" / "python")
    subprocess.run(["cp", "-r", *source.glob("onnxruntime*"), *source.glob("numpy*"), site], check=True)
    subprocess.run(["find", site, "-name", "*.pyc", "-delete"], check=True)
    (site / "onnxruntime_gpu-1.18.0.dist-info").mkdir()
    (site / "onnxruntime/capi/libonnxruntime.so.1.18.0").write_bytes(inference_wheel.library.read_bytes() + b"older")
    before, model = state_of(venv), save(cli.folder, classifier())
    done = cli("compare", "service", "service/bin/python", "--model", model, *QUICK, "--json")
    first, second = done.json["cells"]
    assert (first["version"], first["sha256"]) == ("1.19.2", second["sha256"])
    assert first["size"]["library_bytes"] == inference_wheel.library.stat().st_size
    assert "onnxruntime-1.19.2 and onnxruntime_gpu-1.18.0 are installed over each other" in first["notes"][0]
    assert done.rows()[1]["outputs"] == "agree" and state_of(venv) == before


@pytest.mark.engine
def test_an_image_is_measured_with_its_own_python(cli, engine, cpu_image):
    wheel = download_wheel("onnxruntime==1.21.0", "3.13")[0]
    unpack = ["python3", "-m", "zipfile", "-e", "/ort.whl", "/app"]
    mounts = [Mount("/ort.whl", str(wheel), "bind", True)]
    container = engine.containers.run(cpu_image, unpack, mounts=mounts, detach=True)
    container.wait()
    image = container.commit("ortmatrix-test-service", "1", changes="ENV PYTHONPATH=/app")
    container.remove()
    try:
        options = ["--model", save(cli.folder, classifier()), "--driver", "python", "--driver", "c", *QUICK, "--json"]
        done = cli("compare", "docker://ortmatrix-test-service:1", f"docker://{cpu_image}", *options, status=1)
    finally:
        engine.images.remove(image.id)
    service, empty = done.json["cells"]
    assert (service["version"], service["features"]["inference"]["present"]) == ("1.21.0", True)
    assert service["size"]["runtime_bytes"] > 2e7 and "has no onnxruntime package" in empty["reason"]
    assert done.row(cell=service["id"], driver="c")["outputs"] == "agree"


def test_custom_operators_come_from_a_package(cli):
    nodes = [node("StringUpper", ["x"], ["y"], domain="ai.onnx.contrib")]
    text = onnx.TensorProto.STRING
    model = save(cli.folder, make_model(nodes, [tensor("x", [2], text)], [tensor("y", [2], text)]))
    data = write_test_data(cli.folder, np.array(["ab", "c"], object), np.array(["AB", "C"], object))
    options = [INFERENCE, "--model", model, "--inputs", data, *QUICK, "--json"]
    assert "add --custom-ops" in cli("compare", *options, status=3).row()["reason"]
    done = cli("compare", *options, "--custom-ops", "onnxruntime-extensions==0.15.2", "--driver", "python,c")
    assert [row["expected_outputs"] for row in done.rows()] == ["agree", "agree"]
    refused = cli("compare", *options, "--custom-ops", sys.executable, "--results", "none", status=2)
    assert "nothing in it exports RegisterCustomOps" in refused.err and not list(cli.folder.glob("none/*"))


def write_test_data(folder, given, expected):
    data = folder / "test_data_set_0"
    data.mkdir()
    for name, array in (("input_0.pb", given), ("output_0.pb", expected)):
        onnx.save_tensor(onnx.numpy_helper.from_array(array), data / name)
    return data


def test_outputs_are_held_against_the_expected_ones_within_the_tolerance(cli):
    model = save(cli.folder, make_model([node("Abs", ["x"], ["y"])], [tensor("x", [9])], [tensor("y", [9])]))
    x = normal(9)
    options = [INFERENCE, "--model", model, "--inputs", write_test_data(cli.folder, x, abs(x) * np.float32(1.02))]
    options += [*QUICK, "--json", "--fail-on", "differ"]
    done = cli("compare", *options, status=5)
    assert done.row()["expected_outputs"] == "differ" and "not give the expected outputs" in done.json["headline"]
    done = cli("compare", *options, "--tolerance", "0.03")
    assert done.row()["expected_outputs"] == "agree" and "checked nothing" not in done.err
