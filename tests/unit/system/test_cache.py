"""A cached file keeps its hash, and is read again only when it has been touched."""

import hashlib
import os
import shutil

import pytest

from ortmatrix.errors import CutOff
from ortmatrix.system import digests
from ortmatrix.system.cache import cached, entry_path, is_complete, made_from


def entry(key):
    return cached("things", str(key), "a thing", lambda folder: (folder / "file").write_text("right"))


def test_damage_that_keeps_the_size_and_the_mtime_is_found(tmp_path):
    file = entry(tmp_path) / "file"
    before = file.stat()
    file.write_text("wrong")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (entry(tmp_path) / "file").read_text() == "right"


def test_a_restored_or_linked_file_is_read_once_and_kept(tmp_path, monkeypatch):
    folder, reads, read = entry(tmp_path), [], hashlib.file_digest
    monkeypatch.setattr(digests, "CLOCK_TICK_NS", 0)
    monkeypatch.setattr(hashlib, "file_digest", lambda *arguments: reads.append(1) or read(*arguments))
    shutil.copytree(folder.rename(tmp_path / "saved"), folder, copy_function=shutil.copyfile)
    (tmp_path / "link").hardlink_to(folder / "file")
    for _ in range(3):
        monkeypatch.setattr(digests, "_seals", {})  # as in a new command
        assert is_complete(folder)
    assert len(reads) == 1


def test_nothing_is_kept_of_a_file_that_changed_while_it_was_read(tmp_path):
    source = tmp_path / "source"
    source.write_text("old")
    sha256 = digests.file_digest(source)
    with pytest.raises(CutOff, match="source changed"):
        made_from("things", source, sha256, lambda folder: source.write_text("new"))
    assert not entry_path("things", sha256).exists()
