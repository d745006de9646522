"""Fetches wheels and URLs into the cache."""

import hashlib
import platform
import re
import time
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ortmatrix.errors import Failed, Skipped
from ortmatrix.system.cache import cached, entry_path, is_complete
from ortmatrix.system.digests import file_digest
from ortmatrix.system.index import NETWORK_CURE, ca_bundle, listing, pip_settings, run_pip
from ortmatrix.system.progress import say, warn
from ortmatrix.system.secrets import with_credentials
from ortmatrix.system.tools import ToolError

RETRY_PAUSES = (0.5, 2)  # seconds
REFUSALS = (401, 403, 404, 410)  # final: to send a wrong password again could lock the account


class _Refused(Failed):
    pass


class NoWheel(Skipped):
    """The index has the package, but not this version for this Python and platform."""


def download_wheel(requirement: str, python: str, platforms: tuple[str, ...] = ()) -> tuple[Path, str]:
    """The wheel and its SHA-256: for this machine, or with one of these tags."""
    pinned = _pin(requirement, python)

    def download(folder: Path) -> None:
        say(f"Downloading {pinned}")
        cure = f"Check its name. {NETWORK_CURE}"
        options = ["--no-deps", "--only-binary=:all:", "--no-cache-dir", f"--python-version={python}", "--retries=2"]
        options += [f"--platform={each}" for each in platforms]
        try:
            run_pip(["download", *options, "--dest", folder, pinned], f"download {pinned}", cure)
        except ToolError as error:
            if _index_lacks(pinned, python, platforms):
                raise _no_wheel(pinned, python, *platforms[:1]) from error
            raise
        (folder / "sha256").write_text(file_digest(next(folder.glob("*.whl"))))

    folder = cached("wheels", _key(pinned, python, *platforms[:1]), pinned, download)
    return next(folder.glob("*.whl")), (folder / "sha256").read_text()


def _key(pinned: str, python: str, tag: str = "") -> object:
    return pinned, python, tag or platform.machine()


def _index_lacks(pinned: str, python: str, platforms: tuple[str, ...]) -> bool:
    """False also where the index does not answer, or does not know the package at all."""
    requirement = Requirement(pinned)
    with suppress(ToolError):
        listed = listing(requirement.name, python, platforms)
        return not listed.date and not any(requirement.specifier.filter(listed.versions))
    return False


def _pin(text: str, python: str) -> str:
    """An open requirement means its newest match today, not the one that was cached first."""
    requirement = Requirement(text)
    if found := re.fullmatch(r"===?([^*,]+)", str(requirement.specifier)):
        # In one spelling, which the cache knows it by.
        version = re.sub(r"^v?(\d+\.\d+)$", r"\1.0", found[1]).removeprefix("v")
        return f"{canonicalize_name(requirement.name)}=={version}"
    listed = listing(name := canonicalize_name(requirement.name), python)
    matching = [f"{name}=={version}" for version in requirement.specifier.filter(listed.versions)]
    if not listed.date:
        if not matching:
            raise _no_wheel(text, python)
        return matching[-1]
    at_hand = [pinned for pinned in matching if is_complete(entry_path("wheels", _key(pinned, python)))]
    if not at_hand:
        raise Failed(f"the index does not answer, and no wheel of {text} is cached", NETWORK_CURE)
    newest = "the newest" if at_hand[-1] == matching[-1] else f"although {matching[-1]} was the newest"
    warn(f"The index does not answer: {text} is the cached {at_hand[-1]}, {newest} on {listed.date}.")
    return at_hand[-1]


def _no_wheel(requirement: str, python: str, tag: str = "") -> NoWheel:
    cause = f"the index has no wheel of {requirement} for Python {python} on {tag or platform.machine()}"
    return NoWheel(cause, "Choose another version, or another Python with --python.")


def download_url(url: str) -> tuple[Path, str]:
    address, _, wanted = url.rpartition("#sha256=")
    name = PurePosixPath(unquote(urlsplit(address).path)).name.strip(".") or "download"

    def fetch(folder: Path) -> None:
        found = download(url, folder / name, "sha256", wanted.lower())
        if found != wanted.lower():
            cause = f"the checksum of {address} is {found}, not {wanted}"
            raise Failed(cause, "Correct #sha256= only if you trust the file.")

    return cached("downloads", (wanted.lower(), name), address, fetch) / name, wanted.lower()


def download(url: str, target: Path, algorithm: str, wanted: str) -> str:
    """Tries again after a failure or another digest than the wanted one. Gives the last digest."""
    say(f"Downloading {url.partition('#')[0]}")
    for pause in RETRY_PAUSES:
        try:
            if _stream(url, target, algorithm) == wanted:
                return wanted
        except _Refused:
            raise
        except Failed:
            pass
        time.sleep(pause)
    return _stream(url, target, algorithm)


def _stream(url: str, target: Path, algorithm: str) -> str:
    import requests
    import urllib3

    address, whole = url.partition("#")[0], urlsplit(with_credentials(url))
    # Left in the URL, a token without a password would be dropped, and a password could be Latin-1 only.
    login = (unquote_to_bytes(whole.username or ""), unquote_to_bytes(whole.password or ""))
    auth = requests.auth.HTTPBasicAuth(*login) if any(login) else None
    digest, proxy = hashlib.new(algorithm), pip_settings().get("proxy")
    proxies = {"http": proxy, "https": proxy} if proxy else None
    try:
        verify = ca_bundle() or True
        with requests.get(
            whole.geturl(), auth=auth, stream=True, timeout=60, verify=verify, proxies=proxies
        ) as response:
            response.raise_for_status()
            with target.open("wb") as file:
                # As sent: a server may call a .tgz "gzip-encoded", and its checksum is that of the .tgz.
                for chunk in response.raw.stream(1 << 20, decode_content=not target.name.endswith("gz")):
                    digest.update(chunk)
                    file.write(chunk)
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        if "IncompleteRead" in repr(error):
            raise Failed(f"the download of {address} was cut off", "Run again.") from error
        # The library's own message would repeat the URL's query, and with it a token.
        why = getattr(getattr(error, "response", None), "status_code", None) or type(error).__name__
        failure = _Refused if why in REFUSALS else Failed
        raise failure(f"could not download {address} ({why})", f"Check the URL. {NETWORK_CURE}") from error
    return digest.hexdigest()
