"""compile.py COMMAND...: run ORT's build.py inside the image, and leave what it made in /out.

/source is the tree to build (read-only), /work is kept between builds so that ninja can go on,
/ccache is shared by all cells, /downloads has the dependencies' archives, and
/tensorboard holds a wheel where the build needs one.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

from linking import TARGET, copy_libraries, needed_libraries, refusal_by_old_glibc, unresolved
from patches import apply_patches, keeping_times
from reading import files_read, includes_by_object, ninja, unlinked
from static import link_statically

RECIPE, WORK, OUT = Path(__file__).parent, Path("/work"), Path("/out")
TREE, MAPS, OUTCOMES, LAUNCHERS = WORK / "src", WORK / "maps", WORK / "outcomes", WORK / "bin"
UNLINKED = MAPS / "unlinked"  # the objects that the last commit of a bisection did not need
PLACEHOLDER = "onnxruntime/python/datasets/placeholder.onnx"
ENVIRONMENT = {
    "HOME": str(WORK),
    "PATH": f"{LAUNCHERS}:{os.environ['PATH']}",
    "CCACHE_DIR": "/ccache",
    "CCACHE_MAXSIZE": "20G",
    "CCACHE_COMPILERCHECK": "content",
    "OUTCOMES": str(OUTCOMES),  # where the launcher writes what became of each file
    "UNLINKED": str(UNLINKED),
    # Without these two, ccache passes over every file that uses a precompiled header.
    "CCACHE_DEPEND": "1",
    "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
    "CCACHE_IGNOREOPTIONS": "-Wno-*",  # providers turn off different warnings
    # Linking stripped makes the wheel stripped too. The maps say where the bytes went, and name the kernels.
    # Unlike Debian's gcc, clang would keep a need for every library that is named, used or not.
    "LDFLAGS": f"-Wl,-s -Wl,-Map={MAPS}/ -Wl,--as-needed",
    "PYTHONUNBUFFERED": "1",
    "USER": "ortmatrix",  # the container's user has no entry in /etc/passwd
}
TOOLKIT_PACKAGES = ["clang-[0-9]*", "g++-[0-9][0-9]", "libc6", "nvidia-cuda-toolkit", "cuda-nvcc-*", "libcudnn9-cuda-*"]
TOOLKIT_PACKAGES += ["libamdhip64-dev", "libmiopen-dev", "migraphx-dev", "rocm-core"]
TOOLKIT_PACKAGES += ["libcudnn8", "libnvinfer-dev", "libxnnpack-dev"]


def copy_source() -> list[str]:
    """Returns the patches that the copy was given."""
    patches = json.loads(os.environ["PATCHES"])
    # Copied by content: an unchanged file keeps its time, whatever the checkout did to it.
    copy = ["rsync", "--recursive", "--links", "--executability", "--checksum", "--delete"]
    leave_out = ["--exclude=.git", "--exclude=/build/", "--exclude=__pycache__", f"--exclude=/{PLACEHOLDER}"]
    with keeping_times(TREE, patches):
        subprocess.run([*copy, *leave_out, "/source/", f"{TREE}/"], check=True)
        return apply_patches(TREE, patches)


def prepare() -> None:
    MAPS.mkdir(exist_ok=True)
    OUTCOMES.write_text("")
    # build.py starts every compiler through whatever is named ccache.
    LAUNCHERS.mkdir(exist_ok=True)
    launch = f'PATH="{os.environ["PATH"]}" exec {sys.executable} -S {RECIPE}/launcher/launch.py "$@"'
    (LAUNCHERS / "ccache").write_text(f"#!/bin/sh\n{launch}\n")
    (LAUNCHERS / "ccache").chmod(0o755)
    # Packaging copies sample models, which Debian's source does not have.
    samples = (TREE / PLACEHOLDER).parent
    if samples.is_dir() and not any(samples.glob("*.onnx")):
        (TREE / PLACEHOLDER).touch()
    for wheel in Path("/tensorboard").glob("*.whl"):
        script = RECIPE / "system" / "tensorboard_protos.py"
        subprocess.run([sys.executable, script, wheel, WORK / "tensorboard"], check=True)
    # Only onnx's own folder may go on the include path, not the one that holds all of Python's packages.
    (WORK / "onnx").mkdir(exist_ok=True)
    if not (WORK / "onnx" / "onnx").is_symlink():
        (WORK / "onnx" / "onnx").symlink_to("/usr/lib/python3/dist-packages/onnx")
    for stale in WORK.glob("build/*/dist/*.whl"):
        stale.unlink()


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


def steps_of(command: list[str], built: Path) -> Iterator[list[str]]:
    """Objects that have failed elsewhere come first, so that a failure which all cells share shows at once."""
    suspects = json.loads(os.environ["SUSPECTS"])
    if not suspects:
        yield command
        return
    yield [word for word in command if word != "--build"]
    targets = {line.rpartition(": ")[0] for line in ninja(built, "-t", "targets", "all").splitlines()}
    if own := sorted(targets.intersection(suspects)):
        yield ["ninja", "-C", str(built), *own]
    if "--build" in command:
        yield [word for word in command if word != "--update"]


def run_steps(command: list[str], built: Path) -> tuple[int, int]:
    status = peak = 0
    for step in steps_of(command, built):
        status, used = run_watching_memory(step)
        peak = max(peak, used)
        if status:
            break
    return status, peak


def build(command: list[str], built: Path) -> tuple[int, int]:
    """In a bisection, what the last commit did not link is not compiled, unless this one fails without it."""
    status, peak = run_steps(command, built)
    if status and UNLINKED.exists() and "failed" not in OUTCOMES.read_text().splitlines():
        for name in UNLINKED.read_text().splitlines():
            (built / name).unlink(missing_ok=True)
        UNLINKED.unlink()
        status, peak = run_steps(command, built)
    if not status and os.environ["BISECTING"] and "--build" in command and (includes := includes_by_object(built)):
        left_out = unlinked(list(includes), MAPS)
        UNLINKED.write_text("\n".join(left_out))
        (OUT / "read.json").write_text(json.dumps(files_read(includes, left_out, built, TREE)))
    return status, peak


def collect(built: Path) -> None:
    (OUT / "lib").mkdir()
    for library in [built / "libonnxruntime.so", *built.glob("libonnxruntime_providers_*.so")]:
        shutil.copyfile(library, OUT / "lib" / library.name)
        # A provider is linked as a module, of which the linker does not ask that its symbols resolve.
        if missing := unresolved(library):
            raise SystemExit(f"error: {library.name} could not be loaded: it lacks {', '.join(missing[:20])}")
    if os.environ.get("LINK") == "static":
        link_statically(built, (TREE / "VERSION_NUMBER").read_text().strip(), OUT / "lib")
    if refusal := refusal_by_old_glibc(OUT / "lib" / "libonnxruntime.so"):
        raise SystemExit(f"error: libonnxruntime.so does not load on the glibc that it was built for: {refusal}")
    for wheel in built.glob("dist/*.whl"):
        shutil.copyfile(wheel, OUT / wheel.name)
        zipfile.ZipFile(wheel).extractall(OUT / "site")
    # The user's own linker flags may have replaced ours.
    subprocess.run(
        [f"{TARGET}-linux-gnu-strip" if TARGET else "strip", *(path for path in OUT.rglob("*.so*") if path.is_file())],
        check=True,
    )


def toolkit_versions() -> dict[str, str]:
    query = ["dpkg-query", "--show", "--showformat=${Package} ${Version}\n", *TOOLKIT_PACKAGES]
    listed = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return dict(line.split() for line in listed if len(line.split()) == 2)


def main(command: list[str]) -> int:
    started = time.monotonic()
    patches = copy_source()
    prepare()
    built = WORK / "build" / command[command.index("--config") + 1]
    status, peak = build(command, built)
    if status != 0:
        return status if status > 0 else 128 - status
    needs = {}
    if "--build" in command:
        collect(built)
        needs = needed_libraries(OUT / "lib" / "libonnxruntime.so")
        if TARGET:
            copy_libraries(needs, OUT / "dependencies")
    outcomes = OUTCOMES.read_text().splitlines()
    facts = {
        "seconds": round(time.monotonic() - started, 1),
        "cpu_seconds": round(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 1),
        "peak_memory_bytes": peak,
        "compiled_files": outcomes.count("compiled"),
        "reused_files": outcomes.count("reused"),
        "files_without_precompiled_header": outcomes.count("without_precompiled_header"),
        "cures": patches,
        "toolkit": toolkit_versions(),
        "needed_libraries": {name: path.stat().st_size for name, path in needs.items()},
    }
    (OUT / "facts.json").write_text(json.dumps(facts))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
