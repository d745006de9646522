"""What the C# worker is compiled with."""

from ortmatrix.binaries.dotnet import dotnet_sdk
from ortmatrix.compiling.csharp_worker import fit_to_library


def test_an_sdk_on_the_path_comes_first(tmp_path, monkeypatch):
    (tmp_path / "dotnet").write_text("#!/bin/sh\necho '6.0.100 [/sdk]'; echo '10.0.100 [/sdk]'\n")
    (tmp_path / "dotnet").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert dotnet_sdk() == tmp_path.resolve()


def test_a_binding_is_changed_only_for_a_library_older_than_itself():
    code = (
        b"const uint ORT_API_VERSION = 21; a = (A)Marshal.GetDelegateForFunctionPointer(\n api_.MakeLora, typeof(A));"
    )
    assert fit_to_library(code, 21) == fit_to_library(code, 30) == code
    assert fit_to_library(code, 19) == b"const uint ORT_API_VERSION = 19; a = (A)null;"
