"""An environment holds what its wheel holds."""

import sys
import zipfile

from ortmatrix.binaries.obtain import obtain
from ortmatrix.system.index import pip_settings


def wheel(folder, name, files):
    path, about = folder / f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    files = {
        **files,
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(path, "w") as zipped:
        for inner, text in files.items():
            zipped.writestr(inner, text)
        zipped.writestr(f"{about}/RECORD", "".join(f"{inner},,\n" for inner in [*files, f"{about}/RECORD"]))
    return str(path)


def test_damage_is_not_installed_again_from_uv_s_linked_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("UV_LINK_MODE", "hardlink")
    pip_settings.cache_clear()
    wheel(tmp_path, "numpy", {})
    named = wheel(tmp_path, "onnxruntime", {"onnxruntime/onnxruntime_pybind11_state.so": "right"})
    python = f"3.{sys.version_info.minor}"
    module = obtain(named, python).module
    assert module.stat().st_nlink == 2
    module.write_text("wrong")
    assert obtain(named, python).module.read_text() == "right"
