"""The archives of cmake/deps.txt, from a server on loopback."""

import hashlib
import io
import json
import os
import tarfile
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from ortmatrix.compiling.compile import Compilation
from ortmatrix.pipeline.workspace import workspace
from ortmatrix.plan.plan import Options, plan_matrix
from ortmatrix.records import Settings
from support import serving, write_stand_in_source


class Archives(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked[self.path] += 1
        stumbles = self.server.asked[self.path] == 1 and "flaky" in self.path
        self.send_response(503 if stumbles else 200)
        self.end_headers()
        self.wfile.write(b"" if stumbles else self.server.archive)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    """Its archive holds a header, and is one that no cache has."""
    with io.BytesIO() as packed, serving(HTTPServer(("127.0.0.1", 0), Archives)) as server:
        with tarfile.open(fileobj=packed, mode="w") as tar:
            for name in ("library/dependency.h", f"library/{os.urandom(8).hex()}"):
                tar.addfile(tarfile.TarInfo(name))
        server.archive, server.asked, server.host = packed.getvalue(), Counter(), f"127.0.0.1:{server.server_port}"
        yield server


def write_matrix(cli, server, names, sha1=None, **build):
    sha1 = sha1 or hashlib.sha1(server.archive).hexdigest()
    lines = [f"{name};http://{server.host}/v1/{name}.tar;{sha1}\n" for name in names]
    (cli.folder / "source" / "cmake" / "deps.txt").write_text("".join(lines))
    matrix = {
        "flavors": ["inference", "training-apis"],
        "providers": "cpu",
        "build": {"source": {"path": "source"}, **build},
    }
    return cli.write("matrix.yaml", json.dumps(matrix))


@pytest.fixture
def source(cli):
    return write_stand_in_source(cli.folder / "source", __file__)


def test_each_needed_archive_is_fetched_once_and_a_mirror_then_serves_without_the_server(cli, source, server):
    write_matrix(cli, server, ["onnx", "flaky", "cutlass", "protoc_win64"], mirror="mirror")
    assert "fetched its source and 2 archives" in cli("build", "--download-only").out
    assert server.asked == {"/v1/onnx.tar": 1, "/v1/flaky.tar": 2}
    assert (cli.folder / "mirror" / server.host / "v1" / "onnx.tar").read_bytes() == server.archive
    cli.env["ORTMATRIX_CACHE"] = str(cli.folder / "another-cache")
    cli("build", "--download-only")
    assert server.asked.total() == 3


def test_a_changed_archive_stops_all_cells_and_is_not_fetched_for_each(cli, source, server):
    write_matrix(cli, server, ["eigen"], sha1="1" * 40)
    reasons = [cell["reason"] for cell in cli("build", "--download-only", "--json", status=1).json["cells"]]
    assert len(reasons) == 2 and all(
        "the dependency eigen has changed" in each and "`mirror`" in each for each in reasons
    )
    assert server.asked.total() == 3


@pytest.mark.engine
def test_with_a_mirror_cmake_finds_the_archive_without_a_network(cli, small_source, server):
    """In the image for system dependencies: making a second one would take minutes and show nothing more."""
    (small_source / "core" / "kernel.h").write_text('#include "dependency.h"\n')
    matrix = write_matrix(cli, server, ["library"], mirror="mirror", dependencies="system")
    recipe = plan_matrix(Options(matrix=matrix)).cells[0].recipe
    with workspace(Settings()) as launcher:
        compilation = Compilation.prepare("cell", recipe, launcher.scratch)
        options = recipe.options.model_copy(update={"dependencies": "upstream"})
        folder = replace(compilation, recipe=replace(compilation.recipe, options=options)).compile()
    assert "networks: ['lo']" in (folder / "build.log").read_text() and server.asked.total() == 1
