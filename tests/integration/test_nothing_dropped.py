"""Whole runs with a damaged cache, a closed pipe, repeated options and other spellings."""

import random
import shutil
import subprocess
import zipfile

from ortmatrix.system import machine
from ortmatrix.system.cache import cache_root
from support import INFERENCE, QUICK

MLP = ("--workload", "mlp", *QUICK)


def test_after_any_cached_file_is_cut_short_or_deleted_a_run_gives_the_clean_result(cli):
    """Seeded. Each round damages one file of every kind of entry at once, which covers more in less time."""
    cache, chance = cli.folder / "cache", random.Random(0)
    cli.env |= {
        "ORTMATRIX_CACHE": str(cache),
        "UV_CACHE_DIR": str(cache_root() / "uv-of-tests"),
        "UV_LINK_MODE": "copy",
    }

    def result():
        done = cli("compare", INFERENCE, *MLP, "--driver", "python", "--driver", "c", "--json").json
        rows = [(row["status"], row["outputs"]) for row in done["results"]]
        return rows, done["workloads"], [(cell["sha256"], cell["size"], cell["features"]) for cell in done["cells"]]

    clean = result()
    for cut in (True, False):
        for kind in sorted(cache.iterdir()):
            files = sorted(path for path in kind.glob("*/**/*") if path.is_file() and not path.is_symlink())
            for path in chance.sample(files, min(len(files), 1)):
                kept = path.read_bytes()[: path.stat().st_size // 2]
                path.unlink()
                if cut:
                    path.write_bytes(kept)
        assert result() == clean
    shutil.rmtree(cache)


def test_a_closed_pipe_stops_only_the_printing(cli):
    cli.write(
        "matrix.yaml",
        f"flavors: []\nmodes: inference\ninclude: [{{binary: '{INFERENCE}'}}, {{id: lean, flavor: training-apis}}]",
    )
    with cli.start("run", *MLP, "--fail-on", "skipped", stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
    assert process.returncode == 5 and (cli.folder / "results" / "index.html").exists()


def test_each_number_of_threads_gets_a_labelled_row_and_too_many_a_warning(cli):
    many = len(machine.cores()) + 1
    out = cli("compare", INFERENCE, *MLP, "--threads", "1", "--threads", many).out
    assert "\nthreads=1 " in out and f"\nthreads={many} " in out
    assert f"{many} threads share this machine's" in " ".join(out.split())


def test_runs_of_one_batch_with_different_threads_keep_their_own_names(cli):
    for threads in (1, 2):
        cli("compare", INFERENCE, *MLP, "--mode", "inference", "--threads", threads, "--batch", "b", "--machine", "m")
    names = [name for name in cli("report", "--format", "bmf").json if "/mlp/" in name]
    assert [name.split("/")[-2] for name in names] == ["threads=1", "threads=2"]


def test_another_spelling_of_a_cached_release_needs_no_network(cli):
    wanted = cli("inspect", "onnxruntime==1.20.0", "--json").json["cells"][0]["sha256"]
    cli.env |= {"PIP_INDEX_URL": "http://127.0.0.1:9/simple", "UV_OFFLINE": "1"}
    cells = [cli("inspect", name, "--json").json["cells"][0] for name in ("ONNXRuntime==1.20", "onnxruntime@1.20.0")]
    assert [cell["sha256"] for cell in cells] == [wanted] * 2


def test_a_wheel_that_does_not_declare_numpy_works(cli, inference_wheel):
    wheel = cli.folder / inference_wheel.package.name
    with zipfile.ZipFile(inference_wheel.package) as source, zipfile.ZipFile(wheel, "w") as copy:
        for name in source.namelist():
            data = source.read(name)
            copy.writestr(name, data.replace(b"Requires-Dist:", b"Keywords:") if name.endswith("METADATA") else data)
    assert cli("compare", wheel, *MLP, "--json").row(mode="inference")["status"] == "ok"
