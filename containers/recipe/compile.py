"""compile.py COMMAND...: run ORT's build.py inside the image, and leave what it made in /out.

/source is the tree to build (read-only), /work is kept between builds so that ninja can go on,
/ccache is shared by all cells, and /tensorboard holds a wheel where the build needs one.
"""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

RECIPE, WORK, OUT = Path(__file__).parent, Path("/work"), Path("/out")
TREE, MAPS, CCACHE_LOG = WORK / "src", WORK / "maps", WORK / "ccache.log"
PLACEHOLDER = "onnxruntime/python/datasets/placeholder.onnx"
ENVIRONMENT = {
    "HOME": str(WORK),
    "CCACHE_DIR": "/ccache",
    "CCACHE_MAXSIZE": "20G",
    "CCACHE_COMPILERCHECK": "content",
    "CCACHE_STATSLOG": str(CCACHE_LOG),
    # Without these two, ccache passes over every file that uses a precompiled header.
    "CCACHE_DEPEND": "1",
    "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
    # Linking stripped makes the wheel stripped too. The maps say where the bytes went.
    "LDFLAGS": f"-Wl,-s -Wl,-Map={MAPS}/",
    "PYTHONUNBUFFERED": "1",
    "USER": "ortmatrix",  # the container's user has no entry in /etc/passwd
}


def prepare() -> None:
    MAPS.mkdir(exist_ok=True)
    CCACHE_LOG.write_text("")
    # Copied by content: an unchanged file keeps its time, whatever the checkout did to it.
    copy = ["rsync", "--recursive", "--links", "--executability", "--checksum", "--delete"]
    leave_out = ["--exclude=.git", "--exclude=/build/", "--exclude=__pycache__", f"--exclude=/{PLACEHOLDER}"]
    subprocess.run([*copy, *leave_out, "/source/", f"{TREE}/"], check=True)
    # Packaging copies sample models, which Debian's source does not have.
    samples = (TREE / PLACEHOLDER).parent
    if samples.is_dir() and not any(samples.glob("*.onnx")):
        (TREE / PLACEHOLDER).touch()
    for wheel in Path("/tensorboard").glob("*.whl"):
        script = RECIPE / "system" / "tensorboard_protos.py"
        subprocess.run([sys.executable, script, wheel, WORK / "tensorboard"], check=True)
    for stale in WORK.glob("build/*/dist/*.whl"):
        stale.unlink()
    correct_hashes(TREE / "cmake" / "deps.txt", json.loads(os.environ.get("REPACKED_ARCHIVES", "{}")))


def correct_hashes(deps: Path, hashes: dict[str, str]) -> None:
    """Each line is NAME;URL;SHA1. The commit stays the same: only its archive was packed anew."""
    before = text = deps.read_text() if deps.exists() else ""
    for url_part, sha1 in hashes.items():
        text = re.sub(rf"({re.escape(url_part)}[^;\s]*;)[0-9a-f]{{40}}", rf"\g<1>{sha1}", text)
    if text != before:
        deps.write_text(text)


def resident_bytes() -> int:
    pages = 0
    for status in Path("/proc").glob("[0-9]*/statm"):
        try:
            pages += int(status.read_text().split()[1])
        except (OSError, IndexError):
            continue  # the process has just ended
    return pages * resource.getpagesize()


def run_watching_memory(command: list[str]) -> tuple[int, int]:
    process = subprocess.Popen(command, cwd=TREE, env=os.environ | ENVIRONMENT)
    peak = 0
    while True:
        try:
            return process.wait(timeout=0.5), peak
        except subprocess.TimeoutExpired:
            peak = max(peak, resident_bytes())


def collect(built: Path) -> None:
    (OUT / "lib").mkdir()
    for library in [built / "libonnxruntime.so", *built.glob("libonnxruntime_providers_*.so")]:
        shutil.copyfile(library, OUT / "lib" / library.name)
    for wheel in built.glob("dist/*.whl"):
        shutil.copyfile(wheel, OUT / wheel.name)
        zipfile.ZipFile(wheel).extractall(OUT / "site")
    # The user's own linker flags may have replaced ours.
    subprocess.run(["strip", *(path for path in OUT.rglob("*.so*") if path.is_file())], check=True)


def main(command: list[str]) -> int:
    started = time.monotonic()
    prepare()
    status, peak = run_watching_memory(command)
    if status != 0:
        return status if status > 0 else 128 - status
    if "--build" in command:
        collect(WORK / "build" / command[command.index("--config") + 1])
    outcomes = CCACHE_LOG.read_text().splitlines()
    cost = {
        "seconds": round(time.monotonic() - started, 1),
        "peak_memory_bytes": peak,
        "compiled_files": outcomes.count("cache_miss"),
        "reused_files": outcomes.count("direct_cache_hit") + outcomes.count("preprocessed_cache_hit"),
    }
    (OUT / "cost.json").write_text(json.dumps(cost))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
