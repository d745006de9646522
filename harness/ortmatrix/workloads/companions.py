"""The files that lie beside a language model: its tokenizer and its settings."""

import functools
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ortmatrix.errors import InputError
from ortmatrix.workloads.model_file import locate

TOKENIZER, CONFIG, GENERATION, GENAI = "tokenizer.json", "config.json", "generation_config.json", "genai_config.json"
NO_LIMIT = 10**9  # transformers writes a huge number for that
MODELS_FOLDER = "onnx"  # a repository keeps its models there, and the other files above it


def find_tokenizer(model: str, named: str | None) -> tuple[Path, int | None] | None:
    """With the most tokens that its settings allow a text."""
    if named and (not named.endswith(".json") if named.startswith("hf://") else Path(named).is_dir()):
        named = f"{named.rstrip('/')}/{TOKENIZER}"
    if not (path := locate(named) if named else companion(model, TOKENIZER)):
        return None
    longest = _setting(named or model, "tokenizer_config.json", "model_max_length")
    return path, longest if isinstance(longest, int) and longest < NO_LIMIT else None


@functools.cache
def _on_the_hub(model: str, name: str) -> Path | None:
    from ortmatrix.workloads import hub  # its client is slow to import

    file = hub.resolve(model)
    above = PurePosixPath(file.name).parent.name == MODELS_FOLDER
    for each in dict.fromkeys([replace(file, name=name), file.beside(name)][:: 1 if above else -1]):
        with suppress(InputError):
            return hub.fetch(each)
    return None


def companion(model: str, name: str) -> Path | None:
    if model.startswith("hf://"):
        return _on_the_hub(model, name)
    folder = Path(model).absolute().parent
    folders = [folder, folder.parent] if folder.name == MODELS_FOLDER else [folder]
    return next((each / name for each in folders if (each / name).is_file()), None)


def _setting(model: str, name: str, *keys: str) -> Any:
    if not (path := companion(model, name)):
        return None
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}", "Download it again, or move it away.") from error
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found


def end_tokens(model: str) -> tuple[int, ...]:
    """Those after which a text is over."""
    for place in ((GENERATION, "eos_token_id"), (GENAI, "model", "eos_token_id"), (CONFIG, "eos_token_id")):
        if (found := _setting(model, *place)) is not None:
            return tuple(found) if isinstance(found, list) else (found,)
    return ()


def head_size(model: str) -> int | None:
    size: int | None = _setting(model, GENAI, "model", "decoder", "head_size")
    return size


def classes(model: str) -> dict[str, int]:
    return {name.lower(): int(number) for number, name in (_setting(model, CONFIG, "id2label") or {}).items()}
