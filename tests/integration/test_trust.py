"""What a binary under test, an archive or a name can reach."""

import base64
import http.server
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from urllib.parse import unquote

import pytest

from ortmatrix.binaries import archives
from ortmatrix.errors import Failed
from support import INFERENCE, QUICK, needs, serving
from truths import SESSION, altered_wheel

MLP = ("--workload", "mlp", "--mode", "inference", *QUICK)


def test_a_worker_gets_only_the_allowed_environment(cli):
    wheel = altered_wheel(
        INFERENCE, cli.folder, {SESSION: "\nimport os; print(dict(os.environ), flush=True); os.abort()\n"}
    )
    cli.env |= {
        "GITHUB_TOKEN": "hunter2",
        "PIP_EXTRA": "hunter3",
        "ORT_DISABLE_TELEMETRY": "0",
        "CUDA_VISIBLE_DEVICES": "7",
    }
    cli("compare", wheel, *MLP, status=1)
    log = next(cli.folder.glob("results/*/logs/*")).read_text()
    assert "'ORT_DISABLE_TELEMETRY': '1'" in log and "'CUDA_VISIBLE_DEVICES': '7'" in log and "hunter" not in log


@pytest.mark.parametrize("password", ["hun/ter2", "hun@ter2", "h/u#n?t e'r%2F2é"])
def test_only_the_server_gets_a_urls_credentials(cli, password):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((base64.b64decode(self.headers["Authorization"].split()[1]).decode(), self.path))
            self.send_error(404)

    with serving(http.server.HTTPServer(("127.0.0.1", 0), Handler)) as server:
        place, checksum = f"127.0.0.1:{server.server_port}/ort.tgz", f"#sha256={'0' * 64}"
        url = f"HTTP://me:{password}@{place}?sig=it's-signed{checksum}"
        done = cli("compare", f"onnxruntime @ {url}", f"--plugin={url}", *MLP, "--json", status=1)
    assert asked == [(f"me:{unquote(password)}", "/ort.tgz?sig=it's-signed")]
    assert done.json["cells"][0]["binary"] == f"HTTP://***@{place}?***{checksum}"
    stored = "".join(path.read_text() for path in cli.folder.glob("results/**/*") if path.is_file())
    assert "404" in stored and not re.search("ter2|me:h|signed", stored + done.out + done.err)


def test_what_is_published_has_no_private_path_and_can_still_be_repeated(cli):
    home, cache = cli.folder / "home-of-someone", os.path.realpath(os.environ["ORTMATRIX_CACHE"])
    (home / "project").mkdir(parents=True)
    dies = f"\nInferenceSession.run = lambda *_: (print(__file__, {str(home)!r}, flush=True), os.abort())\n"
    wheel = altered_wheel(INFERENCE, home, {SESSION: dies})
    cli.folder, cli.env = home / "project", {"HOME": str(home)}
    done = cli("compare", wheel, *MLP, "--json", f"--results={home}/results", status=1)
    cli("report", "--results", home / "results")
    published = b"".join(path.read_bytes() for path in home.glob("results/**/*") if path.is_file()).decode("latin-1")
    assert "$ORTMATRIX_CACHE/environments/" in published
    assert "home-of-someone" not in published and cache not in published
    again = cli(*done.json["run"]["command"][1:], "--only", wheel, status=1)
    assert again.json["cells"][0]["id"] == done.json["cells"][0]["id"] == f"~/{wheel.relative_to(home)}"
    assert len(list(home.glob("results/*/run.jsonl"))) == 2


def test_a_git_urls_password_is_not_printed_or_stored(cli):
    cli.env["ORTMATRIX_CACHE"] = str(cli.folder / "cache")
    cli.write(
        "matrix.yaml",
        "flavors: inference\nproviders: cpu\nbuild: {source: {git: 'http://me:hunter2@127.0.0.1:9/x.git'}}",
    )
    done, planned = cli("run", "--build", *MLP, status=None), cli("plan", "--build")
    needs(done.status != 4, "a Docker engine")
    assert "could not read http://***@127.0.0.1:9/x.git" in " ".join(done.out.split())
    stored = [
        path.read_bytes() for name in ("results", "cache") for path in (cli.folder / name).rglob("*") if path.is_file()
    ]
    assert b"hunter2" not in b"".join(stored) + (done.out + done.err + planned.out).encode()


def member(name, kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


@pytest.mark.parametrize(
    "members",
    [
        [member("../outside")],
        [member("/outside")],
        [member("link", tarfile.SYMTYPE, "..")],
        [member("link", tarfile.LNKTYPE, "../outside")],
        [
            member("here", tarfile.SYMTYPE, "."),
            member("here/up", tarfile.SYMTYPE, ".."),
            member("up/outside", tarfile.SYMTYPE, "x"),
        ],
    ],
)
def test_a_tar_cannot_write_outside_its_folder(tmp_path, members):
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as tar:
        for each in members:
            tar.addfile(each, io.BytesIO())
    (tmp_path / "into").mkdir()
    with pytest.raises(Failed, match="outside its folder"):
        archives.unpack(tmp_path / "a.tgz", tmp_path / "into")
    assert sorted(os.listdir(tmp_path)) == ["a.tgz", "into"]


@pytest.mark.parametrize(("name", "words"), [("../outside", "outside its folder"), ("zeros", "past the limit")])
def test_a_zip_that_escapes_or_explodes_is_refused_unopened(tmp_path, monkeypatch, name, words):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr(name, bytes(2 * 10**6))
    with pytest.raises(Failed, match=words):
        archives.unpack(tmp_path / "a.zip", tmp_path / "into")
    assert os.listdir(tmp_path) == ["a.zip"]


def test_a_locked_zip_and_a_tar_that_trips_over_itself_fail_only_their_cells(cli):
    with zipfile.ZipFile(cli.folder / "locked.zip", "w") as zipped:
        zipped.writestr("libonnxruntime.so", "secret")
        zipped.filelist[0].flag_bits |= 1
    with tarfile.open(cli.folder / "twice.tgz", "w:gz") as tar:
        for name in ("lib", "lib/libonnxruntime.so"):
            tar.addfile(tarfile.TarInfo(name))
    cells = cli("inspect", "locked.zip", "twice.tgz", INFERENCE, "--json", status=1).json["cells"]
    assert [cell["status"] for cell in cells] == ["failed", "failed", "ok"] and "password" in cells[0]["reason"]


def test_a_nuget_package_gives_the_library_for_this_processor(cli, inference_wheel):
    library = inference_wheel.library.read_bytes()
    with zipfile.ZipFile(cli.folder / "ort.nupkg", "w") as package:
        package.writestr("runtimes/linux-arm/native/libonnxruntime.so", library[:18] + b"\x28\0" + library[20:99])
        package.writestr("runtimes/linux-x64/native/libonnxruntime.so", library)
    cli.write("cut.tgz", "x")
    good, cut = cli("inspect", "ort.nupkg", "cut.tgz", "--json", status=1).json["cells"]
    assert (good["id"], good["version"], good["size"]["runtime_bytes"]) == ("ort.nupkg", "1.19.2", len(library))
    assert "damaged, cut off or not an archive" in cut["reason"]


def test_an_id_stays_text_in_the_terminal_and_in_commands(cli):
    name = "[red]$(touch x) ../é"
    cli.write("matrix.yaml", json.dumps({"flavors": [], "include": [{"id": name, "flavor": "training-apis"}]}))
    assert f"--only '{name}'" in " ".join(cli("run", *MLP, "--only", name, status=3).out.split())
    assert sorted(os.listdir(cli.folder)) == ["matrix.yaml", "results"]


@pytest.mark.engine
def test_a_user_who_is_not_root_builds_measures_and_owns_every_file(stand_in_source, engine):
    """As root, the test takes another identity; it may then read everything, as the Python here may be root's own."""
    user = os.getuid() or 54321
    folder = Path(tempfile.mkdtemp())
    try:
        shutil.copytree(stand_in_source, folder / "source")
        build = {"source": {"path": "source"}, "dependencies": "system"}
        (folder / "matrix.yaml").write_text(json.dumps({"flavors": "inference", "providers": "cpu", "build": build}))
        command = [sys.executable, "-m", "ortmatrix", "run", "--build", *MLP, "--json"]
        if user != os.getuid():
            subprocess.run(["chown", "-R", f"{user}:{user}", folder], check=True)
            group, reading = os.stat("/var/run/docker.sock").st_gid, "+dac_read_search"
            identity = [f"--reuid={user}", f"--regid={user}", f"--groups={group}"]
            command = ["setpriv", *identity, f"--inh-caps={reading}", f"--ambient-caps={reading}", *command]
        environment = os.environ | {"HOME": str(folder), "ORTMATRIX_CACHE": str(folder / "cache")}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + done.stdout
        assert json.loads(done.stdout)["results"][0]["status"] == "ok"
        assert {path.lstat().st_uid for path in folder.rglob("*")} == {user}
    finally:
        shutil.rmtree(folder)
