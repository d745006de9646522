"""The runtime that a branch uses is read as its installer would read it, or refused."""

import pytest

from fleet_actions import load
from ortmatrix.errors import InputError
from ortmatrix.fleet.github import PULL_REQUEST
from ortmatrix.fleet.pins import runtime_of

PIN = "onnxruntime==1.19.2"
PROJECT = '[project]\ndescription = "ONNX Runtime."\nkeywords = ["onnxruntime"]\n'


@pytest.mark.parametrize(
    ("name", "text", "found"),
    [
        ("r.txt", f"\ufeff# onnxruntime==1.0\r\noptimum[onnxruntime]==1.21\r\n{PIN}  # why\r\n", PIN),
        ("r.txt", f"onnxruntime-extensions\n{PIN} \\\n    --hash=sha256:00\n", PIN),
        ("r.txt", f'onnxruntime==1.16.3; python_version<"3.10"\n{PIN}; python_version>="3.10"', PIN),
        ("r.txt", "onnxruntime-gpu[cuda,cudnn]==1.23.2rc1", "onnxruntime-gpu==1.23.2rc1"),
        ("r.txt", "onnxruntime @ https://example.org/a.whl#sha256=00", "https://example.org/a.whl#sha256=00"),
        ("setup.cfg", f"[options]\ninstall_requires =\n    numpy\n    {PIN}\n", PIN),
        ("p.toml", f'{PROJECT}dependencies = ["optimum[onnxruntime]", "onnxruntime (==1.19.2)"]', PIN),
        ("p.toml", f'{PROJECT}optional-dependencies.cpu = ["{PIN}"]', PIN),
        ("p.toml", '[tool.poetry.dependencies]\npython = "^3.9"\nonnxruntime = "1.19.2"', PIN),
        ("uv.lock", '[[package]]\nname = "app"\n[[package]]\nname = "onnxruntime"\nversion = "1.19.2"', PIN),
    ],
)
def test_a_pin_is_found_as_people_write_it(tmp_path, name, text, found):
    (tmp_path / name).write_text(text)
    assert runtime_of(tmp_path, name) == found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PROJECT, "does not require"),
        ('[tool.poetry.dependencies]\nonnxruntime = "^1.19"', "such as a lock file"),
        (f'{PROJECT}optional-dependencies = {{cpu = ["{PIN}"], gpu = ["onnxruntime-gpu"]}}', "requires both"),
        ("[project", "cannot be read"),
    ],
)
def test_without_one_pin_nothing_is_guessed(tmp_path, text, cause):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        runtime_of(tmp_path, "p.toml")


def test_a_wheel_is_followed_to_its_next_name(cli):
    old = cli.write("onnxruntime-1.19.2-cp311-cp311-linux_x86_64.whl", "")
    cli("init", "--ci", "github-pr", "--runtime", old.name)
    setting, new = load(cli.folder / PULL_REQUEST)["env"]["RUNTIME"], cli.write("onnxruntime-1.23.2-py3.whl", "")
    with pytest.raises(InputError, match="matches 2 files"):
        runtime_of(cli.folder, setting)
    old.unlink()
    assert runtime_of(cli.folder, setting).endswith(new.name)
