"""Reads YAML as people type it, keeping every scalar as text and every value's line."""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from ortmatrix.errors import InputError

MAX_BYTES = 256 * 1024
MAX_NESTING = 16
MAX_VALUES = 50_000  # after aliases are expanded

Location = tuple[str | int, ...]

_BOMS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# What word processors and web pages put in place of spaces and quotes.
_PASTED = str.maketrans({"\u00a0": " ", "\u200b": None, "\ufeff": None, "“": '"', "”": '"'})


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def error(self, location: Location, cause: str, cure: str) -> InputError:
        """An error at the deepest part of the location that the file has."""
        while location and location not in self.lines:
            location = location[:-1]
        return InputError(f"{self.name}:{self.lines.get(location, 1)}: {cause}", cure)


def read_yaml(path: Path, name: str, spell_key: Callable[[Location, str], str]) -> Document:
    text = _decode(_read_bytes(path), name).translate(_PASTED)
    text = re.sub(r"^```.*$", "", text, flags=re.M)  # the fence of a block that was copied from Markdown
    reader = _Reader(Document(name), YAML(typ="safe", pure=True).parse(text), spell_key)
    try:
        return reader.read_document()
    except YAMLError as error:
        raise _syntax_error(error, text, name) from error


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        cure = "Check the path, or write a matrix with `ortmatrix init`."
        raise InputError(f"cannot read the matrix {path}: {error.strerror}", cure) from error
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path}:1: the file is over the limit of {MAX_BYTES // 1024} KiB", "Split the matrix.")
    return raw


def _decode(raw: bytes, name: str) -> str:
    encoding = next((encoding for bom, encoding in _BOMS.items() if raw.startswith(bom)), None)
    if encoding is None and b"\0" in raw[:2]:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    for candidate in [encoding] if encoding else ["utf-8", "cp1252"]:
        try:
            return raw.decode(candidate)
        except UnicodeDecodeError:
            continue
    raise InputError(f"{name}:1: this is not a text file", "Save it as UTF-8.")


def _syntax_error(error: YAMLError, text: str, name: str) -> InputError:
    mark = getattr(error, "problem_mark", None)
    lines = text.splitlines() or [""]
    line = min(mark.line if mark else text.count("\n", 0, getattr(error, "position", 0)), len(lines) - 1)
    if "\t" in lines[line]:
        return InputError(f"{name}:{line + 1}: YAML does not allow a tab here", "Use spaces instead of tabs.")
    problem = getattr(error, "problem", None) or getattr(error, "reason", "not valid YAML")
    opened = getattr(error, "context_mark", None)
    since = f" (in what starts on line {opened.line + 1})" if opened and opened.line != line else ""
    cure = "Check the indentation, brackets and quotes; put quotes around a value that has ':' or starts with '*'."
    return InputError(f"{name}:{line + 1}: {problem}{since}", cure)


@dataclass
class _Reader:
    document: Document
    stream: Iterator[Any]
    spell_key: Callable[[Location, str], str]
    anchors: dict[str, tuple[Any, int]] = field(default_factory=dict)
    values: int = 0

    def read_document(self) -> Document:
        for event in self.stream:
            if isinstance(event, events.DocumentStartEvent):
                data = self.read(next(self.stream), ())
                if data is not None and self.document.data is not None:
                    raise self.error(event, "a second document starts here", "Remove this '---' line.")
                self.document.data = self.document.data if data is None else data
        return self.document

    def error(self, event: Any, cause: str, cure: str) -> InputError:
        return InputError(f"{self.document.name}:{event.start_mark.line + 1}: {cause}", cure)

    def count(self, event: Any, values: int) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            cause = f"with its aliases expanded, the file is over the limit of {MAX_VALUES:,} values"
            raise self.error(event, cause, "Use fewer nested aliases.")

    def read(self, event: Any, location: Location) -> Any:
        self.document.lines.setdefault(location, event.start_mark.line + 1)
        if len(location) > MAX_NESTING:
            raise self.error(event, f"nested deeper than the limit of {MAX_NESTING} levels", "Remove some brackets.")
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                cure = "Define the anchor above, or put quotes around a value that starts with '*'."
                raise self.error(event, f"the alias *{event.anchor} has no finished anchor", cure)
            value, size = self.anchors[event.anchor]
            self.count(event, size)
            return value
        before = self.values
        self.count(event, 1)
        if isinstance(event, events.ScalarEvent):
            value = None if not event.style and event.value in ("", "~", "null", "Null", "NULL") else event.value
        elif isinstance(event, events.SequenceStartEvent):
            value = [self.read(item, (*location, index)) for index, item in enumerate(self.children())]
        else:
            value = self.read_mapping(location)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before
        return value

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def read_mapping(self, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in self.children():
            if not isinstance(event, events.ScalarEvent):
                raise self.error(event, "a key must be plain text", "Write `key: value`.")
            key = self.spell_key(location, event.value)
            if key in own:
                cause = f"duplicate key '{event.value}', first on line {self.document.lines[(*location, key)]}"
                raise self.error(event, cause, "Keep one, or join their values.")
            self.document.lines[(*location, key)] = event.start_mark.line + 1
            own[key] = self.read(next(self.stream), (*location, key))
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise self.document.error((*location, "<<"), "'<<' takes a mapping", "Write `<<: *anchor`.")
            own = other | own
        return own
