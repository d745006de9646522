"""A source tree that CMake, ninja and the real compilers build in seconds. Its result is a published library."""

from support import write_stand_in_source

BUILD = """
import argparse, pathlib, shutil, subprocess

parser = argparse.ArgumentParser(allow_abbrev=False)
for option in ("--build_dir", "--config"):
    parser.add_argument(option)
for switch in ("--update", "--build"):
    parser.add_argument(switch, action="store_true")
options, _ = parser.parse_known_args()
built = pathlib.Path(options.build_dir, options.config)
if options.update:
    print("networks:", sorted(each.name for each in pathlib.Path("/sys/class/net").glob("*/") if each.name[0] in "le"))
    subprocess.run(["cmake", "-GNinja", "-Scmake", f"-B{built}", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"], check=True)
if options.build:
    if subprocess.run(["ninja", "-j1", "-C", built]).returncode:
        raise SystemExit(1)
    # What was compiled counts towards the library's size.
    section = f"--add-section=.own={built}/libown.so"
    subprocess.run(["objcopy", section, "prebuilt/libonnxruntime.so", built / "libonnxruntime.so"], check=True)
"""
PROJECT = """
cmake_minimum_required(VERSION 3.28)
project(small CXX)
include(FetchContent)
file(STRINGS deps.txt lines)
foreach(line IN LISTS lines)
  list(POP_FRONT line name url)
  FetchContent_Declare(${name} URL ${url} URL_HASH SHA1=${line})
  FetchContent_MakeAvailable(${name})
  include_directories(${${name}_SOURCE_DIR})
endforeach()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_library(onnxruntime_providers STATIC ../core/first.cc ../core/kernel.cc ../core/spare.cc)
add_library(own SHARED ../core/entry.cc)
target_link_libraries(own onnxruntime_providers -Wl,--no-undefined)
"""
FILES = {
    "tools/ci_build/build.py": BUILD,
    "cmake/CMakeLists.txt": PROJECT,
    "core/entry.cc": "int kernel(); int entry() { return kernel(); }\n",
    "core/kernel.cc": '#include "kernel.h"\nint kernel() { return 1; }\n',
    "core/kernel.h": "",
    "core/first.cc": "",
    "core/spare.cc": "char table[1000000] = {1}; int spare() { return table[7]; }\n",
    "core/other_provider.cc": "",
    "docs/notes.md": "",
}


def write_small_source(tree, library):
    write_stand_in_source(tree, library)
    for name, text in FILES.items():
        (tree / name).parent.mkdir(exist_ok=True)
        (tree / name).write_text(text)
    return tree
