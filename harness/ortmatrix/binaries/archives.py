"""Unpacks archives, never outside their folder and never without bound."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from ortmatrix.errors import Failed
from ortmatrix.system.cache import made_from

MAX_UNPACKED_BYTES = 16 * 2**30
MAX_MEMBERS = 200_000
# zipfile raises a RuntimeError for a password, and for a compression that it does not know.
DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, lzma.LZMAError, RuntimeError)
_CURE = "Download or build it again."


def unpacked(archive: Path, sha256: str) -> Path:
    return made_from("unpacked", archive, sha256, lambda folder: unpack(archive, folder))


def unpack(archive: Path, folder: Path) -> None:
    with reading(archive):
        if zipfile.is_zipfile(archive) and not tarfile.is_tarfile(archive):
            check_zip(archive)
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
        else:
            _unpack_tar(archive, folder)


@contextmanager
def reading(archive: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise Failed(f"{archive.name} is damaged, cut off or not an archive ({reason})", _CURE) from error


def check_zip(archive: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as zipped:
            _check(archive, ((member.filename, member.file_size) for member in zipped.infolist()))
    except zipfile.BadZipFile as error:
        raise Failed(f"{archive.name} is damaged, cut off or not a zip file", _CURE) from error


def _unpack_tar(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        _check(archive, ((member.name, member.size) for member in tar))
        # Links are made last, so that nothing is written through one. (tarfile's own filters need 3.11.4.)
        for member in sorted(tar.getmembers(), key=lambda each: each.issym() or each.islnk()):
            target = folder / member.name
            if not target.parent.resolve().is_relative_to(folder.resolve()) and target != folder:
                raise _escapes(archive, member.name)
            target.parent.mkdir(parents=True, exist_ok=True)
            if member.isdir():
                target.mkdir(exist_ok=True)
            elif member.isfile():
                tar.makefile(member, str(target))
                target.chmod(0o755 if member.mode & 0o100 else 0o644)
            elif (member.issym() or member.islnk()) and not target.exists():
                linked = (target.parent if member.issym() else folder) / member.linkname
                if member.linkname.startswith("/") or not linked.resolve().is_relative_to(folder.resolve()):
                    raise _escapes(archive, member.name)
                target.symlink_to(member.linkname) if member.issym() else target.hardlink_to(linked)


def _check(archive: Path, members: Iterable[tuple[str, int]]) -> None:
    total = 0
    for count, (name, size) in enumerate(members, start=1):
        total += size
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise _escapes(archive, name)
        if total > MAX_UNPACKED_BYTES or count > MAX_MEMBERS:
            limit = f"{MAX_UNPACKED_BYTES // 2**30} GiB or {MAX_MEMBERS:,} files"
            raise Failed(f"{archive.name} unpacks past the limit of {limit}", "Unpack it yourself and name the folder.")


def _escapes(archive: Path, name: str) -> Failed:
    return Failed(f"{archive.name} has an entry that leads outside its folder: {name}", "Do not trust this archive.")
