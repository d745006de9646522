"""Models on the Hugging Face Hub. A branch means the commit that it is at today."""

import functools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path, PurePosixPath

import huggingface_hub as client
from huggingface_hub.errors import EntryNotFoundError, HfUriError, RevisionNotFoundError

from ortmatrix.errors import InputError
from ortmatrix.system.cache import working_folder
from ortmatrix.system.digests import file_digest
from ortmatrix.system.files import write_file
from ortmatrix.system.progress import say, warn

USUAL_FILE = "onnx/model.onnx"
PATIENCE_SECONDS = 3  # with the hub, where there is a cached copy to go on with
MOST_LISTED = 20
_COMMIT, _SHA256 = re.compile("[0-9a-f]{40}"), re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    name: str

    def __str__(self) -> str:
        revision = "" if self.revision == "main" else f"@{self.revision}"
        return f"hf://{self.repository}{revision}/{self.name}".removesuffix("/")

    def beside(self, location: str) -> "HubFile":
        return replace(self, name=str(PurePosixPath(self.name).parent / location))

    def cached_copy(self) -> Path | None:
        path = client.try_to_load_from_cache(self.repository, self.name, revision=self.revision) if self.name else None
        return Path(path) if isinstance(path, str) else None

    def download(self, again: bool = False) -> Path:
        say(f"Downloading {self}")
        return Path(client.hf_hub_download(self.repository, self.name, revision=self.revision, force_download=again))

    def at_commit_of(self, copy: Path) -> "HubFile":
        """The client keeps each commit's files in a folder of that name."""
        return replace(self, revision=copy.parents[len(PurePosixPath(self.name).parts) - 1].name)


def parse(named: str) -> HubFile:
    """Its name is empty where only the repository is named."""
    try:
        # The part of a web address that follows the host may be pasted too.
        uri = client.parse_hf_uri(re.sub(r"^(hf://[^/]+/[^/@]+)/(?:blob|resolve)/main/", r"\1/", named))
    except HfUriError as error:
        raise InputError(f"{named} names no model", "Write hf://OWNER/NAME/FILE.") from error
    if uri.type != "model":
        raise InputError(f"{named} is not in a repository of models", "Download the file, and name that.")
    return HubFile(uri.id, uri.revision or "main", uri.path_in_repo)


@functools.cache
def resolve(named: str) -> HubFile:
    """The model at one commit, which then stands for the whole command."""
    file = parse(named)
    with _asking_for(named):
        return _pinned(file if file.name else replace(file, name=_its_model(file)))


def fetch(file: HubFile) -> Path:
    with _asking_for(str(file)):
        path = file.cached_copy() or file.download()
        # A large file is a link to a blob that is named by its SHA-256.
        blob = os.path.basename(os.readlink(path)) if path.is_symlink() else ""
        if _SHA256.fullmatch(blob) and file_digest(path) != blob:
            warn(f"The cached copy of {file} is damaged.")
            return file.download(again=True)
        return path


def _its_model(repository: HubFile) -> str:
    names = _listed_models(repository)
    if USUAL_FILE in names:
        return USUAL_FILE
    if not names:
        raise InputError(f"{repository} holds no .onnx or .ort file", "Name a repository with an exported model.")
    if names[1:]:
        listed = f"{', '.join(names[:MOST_LISTED])}{', ...' if names[MOST_LISTED:] else ''}"
        raise InputError(f"{repository} holds {len(names)} models: {listed}", "Add one of them to the name.")
    return names[0]


def _listed_models(repository: HubFile) -> list[str]:
    """The last answer is kept, for when there is no network."""
    kept = working_folder("listings", str(repository), str(repository)) / "models"
    usual = [USUAL_FILE] if replace(repository, name=USUAL_FILE).cached_copy() else []
    known = kept.read_text("utf-8").splitlines() if kept.exists() else usual
    if known and _COMMIT.fullmatch(repository.revision):
        return known
    try:
        patience = PATIENCE_SECONDS * (1 if known else 10)
        files = client.model_info(repository.repository, revision=repository.revision, timeout=patience).siblings
    except Exception:  # the hub's client raises its HTTP library's errors too
        if known:
            return known
        raise
    names = sorted(each.rfilename for each in files or [] if each.rfilename.lower().endswith((".onnx", ".ort")))
    write_file(kept, "\n".join(names))
    return names


def _pinned(file: HubFile) -> HubFile:
    copy = file.cached_copy()
    if copy is None:
        return file.at_commit_of(file.download())
    old = file.at_commit_of(copy)
    if old == file:
        return file
    newest = _newest_commit(file)
    found = file.at_commit_of(file.download()) if newest not in (None, old.revision) else old
    if found == old and newest != old.revision:
        since = date.fromtimestamp(copy.stat().st_mtime)
        warn(f"The hub gave no answer for {file}. Using the copy of {since}, from the commit {old.revision[:8]}.")
    return found


def _newest_commit(file: HubFile) -> str | None:
    """None where the hub cannot be reached, or turns us away."""
    url = client.hf_hub_url(file.repository, file.name, revision=file.revision)
    try:
        return client.get_hf_file_metadata(url, timeout=PATIENCE_SECONDS).commit_hash
    except (EntryNotFoundError, RevisionNotFoundError):
        raise
    except Exception:
        return None


@contextmanager
def _asking_for(named: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # Its text may hold a signed address, or a proxy's login.
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"could not download {named}: {type(error).__name__}{f' (HTTP {status})' if status else ''}"
        raise InputError(cause, "Check the name and the network; a private model needs HF_TOKEN.") from error
