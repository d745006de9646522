"""Workers that misbehave, and downloads, disks and engines that give out."""

import hashlib
import http.server
import json
import os
import socket
import socketserver
import subprocess
import tarfile
import threading
from contextlib import contextmanager, suppress

import pytest

from support import INFERENCE, QUICK, TRAINING, containers_of, needs, read_runs, serving
from truths import SESSION, altered_wheel

MLP = ("--workload", "mlp", "--mode", "inference", *QUICK, "--json")
# Behaves through the probes and the check, and goes wrong in the next process: the first that is timed.
FAULT = """
def _faulty(self, names, feeds, *rest, run=Session.run):
    import os, pathlib, signal, sys, time
    first = pathlib.Path("..", os.path.basename(sys.prefix))
    if feeds["x"].size > 9 and not first.exists():
        first.write_text(str(os.getpid()))
    if feeds["x"].size > 9 and first.read_text() != str(os.getpid()):
        {fault}
    return run(self, names, feeds, *rest)
Session.run = _faulty
"""
FAULTS = {
    "crash": ("os.kill(os.getpid(), signal.SIGSEGV)", "crashed with SIGSEGV while taking a step"),
    "exit": ("print('giving up', flush=True); os._exit(3)", "exited with status 3 while taking a step: giving up"),
    "hang": ("time.sleep(1e6)", "timed out after 3 s"),
    "flood": ("while True: os.write(1, b'noise' * 9999)", "timed out after 3 s"),
    "greed": ("[bytearray(2**26) for _ in range(10**6)]", "out of memory"),
}


def test_a_faulty_worker_fails_only_its_own_row_even_as_the_baseline(cli):
    wheels = {
        name: str(altered_wheel(INFERENCE, cli.folder / name, {SESSION: FAULT.format(fault=fault)}))
        for name, (fault, _) in FAULTS.items()
    }
    first, *others = wheels.values()
    options = ["--timeout", "3", "--max-memory", "1GB"]
    done = cli("compare", first, INFERENCE, TRAINING, *others, *MLP, *options, status=1)
    for name, (_, reason) in FAULTS.items():
        row = done.row(cell=wheels[name])
        assert (row["status"], row["seconds_per_step"]) == ("failed", None) and reason in row["reason"]
        assert 0 < next(cli.folder.glob(f"results/*/{row['log']}")).stat().st_size < 200_000
    row = done.row(cell=TRAINING)
    assert (row["baseline"], row["outputs"]) == (INFERENCE, "agree") and row["verdict"] and len(row["set_seconds"]) >= 3


def test_rows_lost_with_their_supervisor_are_measured_by_resume(cli):
    armed = cli.write("armed", "")
    fault = f"os.path.exists({str(armed)!r}) and (os.remove({str(armed)!r}), os.kill(os.getppid(), signal.SIGKILL))"
    wheel = altered_wheel(INFERENCE, cli.folder, {SESSION: FAULT.format(fault=fault)})
    arguments = ["compare", wheel, *MLP, "--workload", "cnn", "--resume"]
    done = cli(*arguments, status=1)
    assert done.row(workload="mlp")["resumable"] and "--resume" in done.err
    done = cli(*arguments)
    assert "cnn, inference: already measured" in done.err and done.json["finished"]
    assert [row["status"] for row in done.rows()] == ["ok", "ok"]


def test_a_library_that_the_machine_lacks_is_named_with_the_cure(cli):
    wheel = altered_wheel(INFERENCE, cli.folder, {SESSION: "import ctypes; ctypes.CDLL('libabsent.so.1')"})
    (cell,) = cli("inspect", wheel, "--json", status=1).json["cells"]
    assert cell["reason"].endswith("Install libabsent.so.1, or add its folder to LD_LIBRARY_PATH.")


def test_a_binary_that_dies_on_import_fails_its_cell(cli):
    wheel = altered_wheel(INFERENCE, cli.folder, {SESSION: "\nimport os; os.abort()\n"})
    done = cli("compare", wheel, INFERENCE, *MLP, status=1)
    assert "SIGABRT" in done.json["cells"][0]["reason"]
    assert [row["status"] for row in done.rows()] == ["failed", "ok"]


@pytest.fixture
def release(tmp_path, inference_wheel):
    """A server on loopback with a release archive. Asked for /cut, it stops half way."""
    with tarfile.open(tmp_path / "release.tgz", "w:gz", compresslevel=1) as tar:
        tar.add(inference_wheel.library, "onnxruntime/lib/libonnxruntime.so.1.19.2")
        link = tarfile.TarInfo("onnxruntime/lib/libonnxruntime.so")
        link.type, link.linkname = tarfile.SYMTYPE, "libonnxruntime.so.1.19.2"
        tar.addfile(link)
    content = (tmp_path / "release.tgz").read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if "cut" in self.path else content)

    with serving(http.server.HTTPServer(("127.0.0.1", 0), Handler)) as server:
        yield f"127.0.0.1:{server.server_port}", hashlib.sha256(content).hexdigest()


def test_a_cut_off_download_and_a_wrong_checksum_leave_nothing_in_the_cache(cli, release):
    host, sha256 = release
    cli.env["ORTMATRIX_CACHE"] = str(cli.folder / "cache")
    urls = f"http://{host}/cut/ort.tgz#sha256={sha256}", f"http://{host}/ort.tgz#sha256={'0' * 64}"
    cut, wrong = cli("inspect", *urls, "--json", status=1).json["cells"]
    assert "was cut off. Run again" in cut["reason"] and f"is {sha256}, not 000" in wrong["reason"]
    assert list((cli.folder / "cache").glob("downloads/*/")) == []
    assert "#sha256=" in cli("inspect", f"http://{host}/ort.tgz", status=2).err


def test_a_urls_credentials_reach_nothing_that_is_printed_or_stored(cli, release):
    host, sha256 = release
    cli.env["ORTMATRIX_CACHE"] = str(cli.folder / "cache")
    urls = [f"http://me:hunter2@{host}/{name}.tgz?token=hunter3#sha256={sha256}" for name in ("ort", "cut")]
    done = cli("compare", *urls, *MLP, status=1)
    assert [row["status"] for row in done.rows()] == ["ok", "failed"]
    assert done.json["cells"][0]["size"]["installed_bytes"] == 16_313_648
    cli("report")
    written = b"".join(path.read_bytes() for path in cli.folder.glob("results/**/*") if path.is_file())
    assert b"hunter" not in written + (done.out + done.err + cli("cache", "list").out).encode()


def test_a_warm_run_needs_no_network_and_two_runs_share_their_folders(cli):
    cli("inspect", INFERENCE, TRAINING)
    nowhere = "http://127.0.0.1:9"
    cli.env |= dict.fromkeys(["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "https_proxy", "HTTPS_PROXY", "http_proxy"], nowhere)
    runs = [cli.start("run", "--only", "inference-cpu", "--only", "training-cpu", *MLP, "--resume") for _ in range(2)]
    summaries = [json.loads(process.communicate()[0]) for process in runs]
    assert [process.returncode for process in runs] == [0, 0]
    assert {run.header.id for run in read_runs(cli.folder / "results") if run.finished} == {
        each["run"]["id"] for each in summaries
    }
    assert len({each["run"]["id"] for each in summaries}) == 2


def test_two_runs_fill_a_cold_cache_once_and_it_can_be_listed_and_pruned(cli):
    cli.env |= {"ORTMATRIX_CACHE": str(cli.folder / "cache"), "UV_CACHE_DIR": str(cli.folder / "uv")}
    (cli.folder / "cache" / "mine" / "notes").mkdir(parents=True)
    runs = [cli.start("inspect", INFERENCE) for _ in range(2)]
    errors = "".join(process.communicate()[1] for process in runs)
    assert [process.returncode for process in runs] == [0, 0]
    assert (errors.count("Downloading"), errors.count("Installing")) == (1, 1)

    def labels():
        return [entry["label"] for entry in cli("cache", "list", "--json").json["entries"]]

    cli("cache", "prune")
    assert INFERENCE in labels()
    cli("cache", "prune", "--all")
    assert labels() == [] and (cli.folder / "cache" / "mine" / "notes").exists()


def test_an_index_that_does_not_answer_fails_the_cell_without_its_password(cli):
    cli.env |= {"ORTMATRIX_CACHE": str(cli.folder / "cache"), "PIP_INDEX_URL": "http://me:hunter2@127.0.0.1:9/simple"}
    done = cli("compare", INFERENCE, *MLP, status=1)
    assert "pip's index" in done.json["cells"][0]["reason"]
    assert "hunter2" not in done.out + done.err + next(cli.folder.glob("results/*/logs/*")).read_text()


@contextmanager
def small_disk(folder, options):
    folder.mkdir()
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], capture_output=True)
    if mounted.returncode:
        pytest.skip("only root can mount a small disk")
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def test_a_full_results_disk_loses_nothing(cli):
    arguments = ["compare", INFERENCE, *MLP, "--workload", "cnn,transformer", "--resume"]
    with small_disk(cli.folder / "results", "size=8k") as results:
        assert "is full. Free some space" in cli(*arguments, status=1).err
        subprocess.run(["mount", "-o", "remount,size=9m", results], check=True)
        done = cli(*arguments)
        assert "Resuming" in done.err and "torn" not in done.err.partition("Resuming")[2]
        assert [row["status"] for row in done.rows()] == ["ok"] * 3


def test_a_full_cache_disk_names_the_cure(cli):
    with small_disk(cli.folder / "cache", "size=4m") as cache:
        cli.env["ORTMATRIX_CACHE"] = str(cache)
        assert (
            "the disk is full. Free some space"
            in cli("inspect", INFERENCE, "--json", status=1).json["cells"][0]["reason"]
        )


def test_a_read_only_results_folder_is_refused_before_any_work(cli):
    with small_disk(cli.folder / "results", "ro"):
        assert "name another with --results" in cli("compare", INFERENCE, *MLP, status=4).err


def test_an_absent_engine_exits_4(cli):
    cli.env["DOCKER_HOST"] = f"unix://{cli.folder}/none.sock"
    for command in (["run", "--build"], ["build"]):
        assert "Install Docker and start it" in cli(*command, "--only", "inference-cpu", status=4).err


@pytest.mark.engine
def test_an_engine_that_stops_fails_the_cell_and_the_rest_runs(cli, engine, stand_in_source, tmp_path_factory):
    """The test's own relay to the real engine is cut once the build prints its first step."""
    address, real = str(tmp_path_factory.mktemp("s") / "s"), "/var/run/docker.sock"
    needs(os.path.exists(real), "the engine's usual socket")
    connections, stopped = [], threading.Event()

    def pump(source, target):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and not stopped.is_set():
                if b"[1/10]" in data:
                    stopped.set()
                    break
                target.sendall(data)
        for each in connections if stopped.is_set() else (source, target):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as upstream:
                upstream.connect(real)
                connections.extend([upstream, self.request])
                threading.Thread(target=pump, args=(self.request, upstream), daemon=True).start()
                pump(upstream, self.request)

    build = {"source": {"path": "source"}, "dependencies": "system", "flags": ["--take_seconds", "600"]}
    cells = [{"flavor": "inference", "build": build}, {"id": "wheel", "binary": INFERENCE}]
    cli.write("matrix.yaml", json.dumps({"flavors": [], "include": cells}))
    with serving(socketserver.ThreadingUnixStreamServer(address, Relay)):
        cli.env["DOCKER_HOST"] = f"unix://{address}"
        done = cli("run", "--build", *MLP, "--no-dashboard", status=1)
    del cli.env["DOCKER_HOST"]
    cli("inspect", INFERENCE)  # the next start removes the container
    assert "Check that the Docker engine is running" in done.json["cells"][0]["reason"]
    assert done.row(cell="wheel")["status"] == "ok"
    assert containers_of(engine, cli) == []
