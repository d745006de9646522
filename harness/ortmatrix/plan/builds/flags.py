"""The user's own flags for build.py: what cannot work is refused before anything compiles."""

from pathlib import Path

from ortmatrix.plan.matrix.sections import BuildSection, local_path

FILE_FLAGS = ("--include_ops_by_config",)
SOURCE_FOLDERS = (
    "onnxruntime",
    "orttraining",
    "tools",
)  # a file in the source tree cannot be seen before it is fetched
NEEDS_AN_SDK = {
    "--android": "Android's SDK and NDK",
    "--ios": "Xcode",
    "--build_wasm": "Emscripten",
    "--arm": "a cross compiler",
    "--arm64": "a cross compiler",
    "--rv64": "a cross compiler",
}


def check_flags(build: BuildSection, folder: Path) -> dict[str, Path]:
    """The files of this machine that the flags name, by the word that names each. Raises ValueError(cause, cure)."""
    words = [part for word in build.flags for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for flag in (word for word in words if word in NEEDS_AN_SDK and not build.base_image):
        cause = f"{flag} needs {NEEDS_AN_SDK[flag]}, which ortmatrix's images do not have"
        cure = "Use `platform: linux-aarch64`" if flag == "--arm64" else "Remove the flag"
        raise ValueError(cause, f"{cure}, or name a `base_image` that has it.")
    if build.models and FILE_FLAGS[0] in words:
        raise ValueError(f"`models` and {FILE_FLAGS[0]} both say which kernels to keep", "Keep one.")
    files = {}
    for flag, name in (pair for pair in zip(words, [*words[1:], ""], strict=False) if pair[0] in FILE_FLAGS):
        if (path := local_path(name, folder)).is_file():
            files[name] = path
        elif not _may_be_in_the_source(name, build, folder):
            raise ValueError(f"the file '{name}' of {flag} does not exist", "Give its path from the matrix's folder.")
    return files


def _may_be_in_the_source(name: str, build: BuildSection, folder: Path) -> bool:
    if build.source.path:
        return (local_path(build.source.path, folder) / name).is_file()
    return name.partition("/")[0] in SOURCE_FOLDERS
