"""A name that can move means what it means today. Without a network, the date of the last answer is said."""

import os
import zipfile
from datetime import datetime

import pytest

from commits import git
from ortmatrix.binaries.downloads import download_wheel
from ortmatrix.compiling.source import fetch_source, present_digest
from ortmatrix.plan.binary_names import check_release
from ortmatrix.plan.builds.recipe import Source
from ortmatrix.system import index

THEN = datetime(2024, 5, 6, 12).timestamp()


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("ORTMATRIX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def publish(folder, version):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"onnxruntime-{version}-py3-none-any.whl", "w") as wheel:
        about = f"onnxruntime-{version}.dist-info"
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {version}\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\n")


def in_a_new_command(requirement):
    index._listing.cache_clear()
    return download_wheel(requirement, "3.11")[0].name.split("-")[1]


def test_an_open_requirement_follows_the_index(monkeypatch, tmp_path, cache, caplog):
    wheels = tmp_path / "wheels"
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))
    publish(wheels, "9.1.0")
    assert in_a_new_command("onnxruntime") == "9.1.0"
    publish(wheels, "9.2.0")
    assert in_a_new_command("onnxruntime>=9") == "9.2.0" and "does not answer" not in caplog.text
    publish(wheels, "9.3.0")
    assert in_a_new_command("onnxruntime<9.2") == "9.1.0"

    wheels.rename(tmp_path / "gone")
    os.utime(next(cache.glob("listings/*/versions.json")), (THEN, THEN))
    assert in_a_new_command("onnxruntime") == "9.2.0"
    assert "cached onnxruntime==9.2.0, although onnxruntime==9.3.0 was the newest on 2024-05-06" in caplog.text

    monkeypatch.setattr(index, "run_tool", lambda *_: pytest.fail("a pinned version asked the index"))
    assert in_a_new_command("onnxruntime==9.1.0") == "9.1.0"
    check_release("9.1.0", "3.11")


def test_a_branch_follows_its_repository_and_a_commit_does_not_ask(tmp_path, cache, caplog):
    (tree := tmp_path / "tree").mkdir()
    git(tree, "init", "--initial-branch=work")
    branch, commits = Source("git", str(tree), "work"), []
    for version in ("1.0.0", "2.0.0"):
        (tree / "VERSION_NUMBER").write_text(version)
        git(tree, "add", ".")
        git(tree, "commit", "-m", version)
        commits.append(present_digest(branch))
        fetched = fetch_source(branch, tmp_path)
        assert (fetched.digest, (fetched.path / "VERSION_NUMBER").read_text()) == (commits[-1], version)
    pinned = Source("git", str(tree), commits[0][:10])
    fetch_source(pinned, tmp_path)

    tree.rename(tmp_path / "gone")
    assert fetch_source(pinned, tmp_path).commit == commits[0] and "Going on" not in caplog.text
    for stamp in cache.glob("git/*/fetched-*"):
        os.utime(stamp, (THEN, THEN))
    assert fetch_source(branch, tmp_path).commit == commits[1]
    assert f"{commits[1][:12]}, which work was on 2024-05-06" in caplog.text
