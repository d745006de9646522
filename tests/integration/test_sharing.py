"""The compiler launcher, with the image's real clang and ccache, on a few small files."""

import json

import pytest

from ortmatrix.compiling.images import cell_image
from ortmatrix.plan.builds.recipe import Recipe, Source
from ortmatrix.plan.matrix.sections import BuildSection
from ortmatrix.system.engine import own_user
from support import ROOT

pytestmark = pytest.mark.engine
FILES = {
    "plain.cc": '#include "common.h"\nint plain() { return COMMON; }',
    "common.h": "#define COMMON 1",
    "asks.cc": '#include "asks.h"\nint asks() { return ASKS; }',
    "asks.h": "#ifdef USE_CUDA\n#define ASKS 2\n#else\n#define ASKS 1\n#endif",
    "found.cc": "#include <value.h>\nint found() { return VALUE; }",
    "ordinary/value.h": "#define VALUE 1",
    "amdgpu/value.h": "#define VALUE 2",
    "ordinary/provider_interfaces.h": (
        "struct Host {\n#ifdef ENABLE_TRAINING\nvirtual int more() = 0;\n#endif\nvirtual int call() = 0; };\n"
        "extern Host* g_host;"
    ),
    "device.cu": '#include "provider_interfaces.h"\nint device() { return 1; }',
    "bridged.cu": '#include "provider_interfaces.h"\nint bridged() { return g_host->call(); }',
    # As nvcc does, it writes the list of includes to the output if it is given one.
    "like-nvcc": 'case " $* " in *" -M "*" -o "*) exit 0;; esac\nexec clang++-19 "$@"',
    "cmake_pch.hxx": "#error this release does not compile with it",
}
# Compiles each file for one cell and then for another, shared and not, and prints what became of the second.
SCRIPT = """
export CCACHE_DIR=$PWD/ccache CCACHE_DEPEND=1 OUTCOMES=$PWD/outcomes
clang="python3 -B /opt/recipe/launcher/launch.py clang++-19"
compile() { file=$1; shift; $clang "$@" -Iordinary -MD -MF o.d -o $file.o -x c++ -c $file; }
other="-DUSE_CUDA=1 -DENABLE_TRAINING -Iamdgpu"
for file in plain.cc asks.cc found.cc device.cu bridged.cu; do
    compile $file
    compile $file $other && outcome=$(tail -n 1 outcomes) && mv $file.o shared.o
    SHARE_OBJECTS=0 compile $file $other
    cmp shared.o $file.o
    echo $file $outcome
done
printf '#!/bin/sh\\n%s' "$(cat like-nvcc)" > clang++ && chmod +x clang++ && rm o.d
python3 -B /opt/recipe/launcher/launch.py ./clang++ -DUSE_CUDA=1 -MD -MF o.d -o listed.o -x c++ -c asks.cc
clang++-19 -DUSE_CUDA=1 -o plainly.o -c asks.cc && cmp listed.o plainly.o
$clang -MD -MF p.d -o cmake_pch.hxx.pch -x c++-header -c cmake_pch.hxx
compile plain.cc -Xclang -include-pch -Xclang cmake_pch.hxx.pch
echo precompiled $(tail -n 2 outcomes | head -n 1)
"""


def test_an_object_is_shared_only_where_it_comes_out_the_same(engine, tmp_path):
    recipe = Recipe("inference", "cpu", "1.21.0", Source("debian"), BuildSection(dependencies="system"))
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    options = {"volumes": [f"{tmp_path}:/w"], "working_dir": "/w", "user": own_user(), "remove": True}
    # ccache does not keep what it compiled from a file that was written within the same second.
    printed = engine.containers.run(cell_image(recipe, tmp_path).name, ["sh", "-ec", f"sleep 2{SCRIPT}"], **options)
    assert dict(line.split() for line in printed.decode().splitlines()) == {
        "plain.cc": "reused",
        "asks.cc": "compiled",
        "found.cc": "compiled",
        "device.cu": "reused",
        "bridged.cu": "compiled",
        "precompiled": "without_precompiled_header",
    }


@pytest.mark.slow
def test_a_real_library_is_the_same_shared_and_unshared(cli, engine):
    cells = [{"id": "unshared", "flavor": "inference", "provider": "migraphx", "build": {"share_objects": False}}]
    build = {"source": "debian", "dependencies": "system", "architectures": "gfx90a"}
    matrix = {"flavors": "inference", "providers": "cpu, migraphx", "include": cells, "build": build}
    cli.write("matrix.yaml", json.dumps(matrix))
    _, shared, unshared = cli("build", "--json").json["cells"]
    assert shared["build"]["reused_files"] > 400 and unshared["build"]["reused_files"] == 0
    assert shared["sha256"] == unshared["sha256"]


@pytest.mark.slow
def test_a_gpu_build_is_probed_and_gives_the_cpu_builds_outputs(cli, engine):
    cells = ("--only", "inference-cpu", "--only", "inference-migraphx")
    done = cli(
        "run", "--build", "--matrix", ROOT / "examples" / "twelve-cells.yaml", *cells, "--budget", "0.2", "--json"
    )
    cpu, migraphx = (cell["kernels"]["cpu"] for cell in done.json["cells"])
    assert cpu["operators"] == migraphx["operators"] and "in agreement with the link map" in cpu["evidence"]
    assert {row["outputs_on_cpu"] for row in done.rows(provider="migraphx", mode="inference")} == {"agree"}
