"""Makes one archive of all that libonnxruntime.so was linked from, and proves it by linking and running a program."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from linking import TARGET
from reading import ninja

COMPILERS_OWN = ["-l:libstdc++.a", "-l:libgcc.a", "-l:libgcc_eh.a"]
TOOLCHAIN_FLAGS = ("--sysroot", "--target", "-B", "-L", "-fuse-ld", "-flto")
PKG_CONFIG = """\
Name: onnxruntime
Description: ONNX Runtime, with all that it needs but the C library
Version: {version}
Cflags: -I${{pcfiledir}}/include
Libs: ${{pcfiledir}}/libonnxruntime.a -Wl,--gc-sections -pthread -ldl -lm
"""


def _tool(name: str) -> str:
    return f"{TARGET}-linux-gnu-{name}" if TARGET else name


def _run(*command: object, cwd: Path, **variables: str) -> str:
    words = list(map(str, command))
    return subprocess.run(
        words, cwd=cwd, env=os.environ | variables, check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def link_statically(built: Path, version: str, out: Path) -> None:
    """The library in `out` is linked again from the archive, so that the archive's code is what is probed and timed."""
    library, merged = (built / "libonnxruntime.so").resolve(), built / "onnxruntime.o"
    words = shlex.split(ninja(built, "-t", "commands", "-s", library.name))
    flags = [word for word in words if word.startswith(TOOLCHAIN_FLAGS)]
    inputs = [word for word in words if word.endswith((".a", ".o"))]
    listed = _run(_tool("nm"), "--dynamic", "--defined-only", "--format=just-symbols", library, cwd=built)
    exported = [name.partition("@")[0] for name in listed.split() if name.startswith("Ort")]
    group = ["-Wl,--start-group", *dict.fromkeys(inputs), *COMPILERS_OWN, "-Wl,--end-group"]
    merging = ["-r", "-nostdlib", "-Wl,--force-group-allocation", *(f"-Wl,-u,{name}" for name in exported)]
    _run(os.environ["CXX"], *flags, *merging, *group, "-o", merged, cwd=built)
    # A program may have a protobuf or a C++ library of its own. objcopy hides unique symbols only once they are weak.
    _run(_tool("objcopy"), "--wildcard", "--weaken-symbol=_Z*", merged, cwd=built)
    kept = (f"--keep-global-symbol={name}" for name in exported)
    _run(_tool("objcopy"), *kept, merged, cwd=built)
    _run(_tool("strip"), "--strip-unneeded", merged, cwd=built)
    _run(_tool("ar"), "rcsD", out / "libonnxruntime.a", merged, cwd=built)
    (out / "libonnxruntime.pc").write_text(PKG_CONFIG.format(version=version))

    needs = shlex.split(_run("pkg-config", "--libs", "libonnxruntime", cwd=out, PKG_CONFIG_PATH=str(out)))
    link = [os.environ["CC"], *flags, "-s", *(f"-Wl,-u,{name}" for name in exported)]
    scripts = [word for word in words if "--version-script" in word]
    as_library = ["-shared", "-Wl,--no-undefined", *(f"-Wl,{each.removeprefix('-Wl,')}" for each in scripts)]
    _run(*link, *as_library, *needs, "-o", out / "libonnxruntime.so", cwd=built)
    _run(*link, Path(__file__).with_name("program.c"), *needs, "-o", out / "program", cwd=built)
    runner = ["on-old-glibc"] if shutil.which("on-old-glibc") else [f"qemu-{TARGET}"] if TARGET else []
    _run(*runner, out / "program", cwd=out)
