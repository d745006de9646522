"""A bundle without its image, in the real engine."""

import json

import pytest

from ortmatrix.compiling.builds import read_manifest
from ortmatrix.compiling.remade_image import remake_image
from ortmatrix.errors import Failed
from ortmatrix.plan.plan import Options, plan_matrix
from support import QUICK

pytestmark = pytest.mark.engine


def test_the_measuring_machine_makes_the_image(cli, stand_in_source, engine, tmp_path):
    build = {"source": {"path": "source"}, "dependencies": "system"}
    matrix = cli.write("matrix.yaml", json.dumps({"flavors": "inference", "providers": "cpu", "build": build}))
    (built,) = cli("build", "--json", "--out", "bundle", "--no-image").json["cells"]
    assert not list(cli.folder.glob("bundle/*.image.tar"))
    engine.api.remove_image(built["build"]["image"])  # only this name of it: making the image again takes minutes
    cli.env["ORTMATRIX_CACHE"] = str(cli.folder / "another-cache")

    done = cli("run", "--from", "bundle", "--workload", "mlp", "--mode", "inference", *QUICK, "--json")

    (cell,) = done.json["cells"]
    assert (cell["sha256"], done.row()["status"]) == (built["sha256"], "ok")
    assert engine.images.get(cell["build"]["image"]) and cell["build"]["toolkit"] == built["build"]["toolkit"]

    older = read_manifest(next(cli.folder.glob("another-cache/builds/*/build.json")).parent).build
    older.toolkit["libc6"] = "2.17-1"
    with pytest.raises(Failed, match=r"built with libc6 2\.17-1, and the image made here has 2\."):
        remake_image(older, plan_matrix(Options(matrix=matrix)).cells[0].recipe, tmp_path)
