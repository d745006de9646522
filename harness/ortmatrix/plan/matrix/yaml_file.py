"""Reads YAML, keeping every scalar as text and every value's line."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError
from ruamel.yaml.reader import ReaderError

from ortmatrix.errors import InputError
from ortmatrix.system.secrets import withhold

MAX_BYTES = 256 * 1024
MAX_NESTING = 16
MAX_VALUES = 50_000  # after aliases are expanded

Location = tuple[str | int, ...]
_LOOKS_PLAIN = ("Zs", "Zl", "Zp", "Cf", "Pi", "Pf")  # Unicode's categories of spaces, unseen marks and quotes
_QUOTED_OR_NOT_ASCII = re.compile(r"""(?<!\w)(?:"[^"\n]*"|'[^'\n]*')|[^\x00-\x7f]+""")


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)

    def error(self, location: Location, cause: str, cure: str) -> InputError:
        """An error at the deepest part of the location that the file has."""
        while location and location not in self.lines:
            location = location[:-1]
        return self.error_on(self.lines.get(location, 1), cause, cure)

    def error_on(self, line: int, cause: str, cure: str) -> InputError:
        # A pasted quote or space looks right on the screen, so the message has to name it.
        shown = "".join(self.text[line - 1 : line])
        pasted = {
            unicodedata.name(each).lower()
            for each in shown
            if unicodedata.category(each) in _LOOKS_PLAIN and each != " "
        }
        hint = f" This line has a {' and a '.join(sorted(pasted))}: type plain quotes and spaces." if pasted else ""
        return InputError(f"{self.name}:{line}: {cause}", cure + hint)


def read_yaml(path: Path, name: str, spell_key: Callable[[Location, str], str]) -> Document:
    raw = _read_bytes(path)
    try:
        text = raw.decode(json.detect_encoding(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: this is not plain text in UTF-8", "Save it as UTF-8.") from error
    document, text = Document(name, text=re.split(r"\r\n?|\n", text.rstrip("\r\n"))), _as_it_looks(text)
    try:
        return _Reader(document, YAML(typ="safe", pure=True).parse(text), spell_key).read_document()
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        cause = f"the control character U+{error.character:04X} is not plain text"
        raise document.error_on(line, cause, "Remove it, or save the file as UTF-8.") from error
    except YAMLError as error:
        raise _syntax_error(error, document) from error


def _as_it_looks(text: str) -> str:
    """Pasted text has no-break spaces and marks of no width. In quotes or in another script they are meant."""
    plain = {"Zs": " ", "Zl": " ", "Zp": " ", "Cf": ""}

    def seen(found: re.Match[str]) -> str:
        kinds = [unicodedata.category(each) for each in found[0]]
        return "".join(plain[kind] for kind in kinds) if set(kinds) <= set(plain) else found[0]

    return _QUOTED_OR_NOT_ASCII.sub(seen, text)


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


def _syntax_error(error: YAMLError, document: Document) -> InputError:
    mark, opened = getattr(error, "problem_mark", None), getattr(error, "context_mark", None)
    line = min(mark.line + 1, len(document.text)) if mark else 1
    if "\t" in "".join(document.text[line - 1 : line]):
        return InputError(f"{document.name}:{line}: YAML does not allow a tab here", "Use spaces instead of tabs.")
    since = f" (in what starts on line {opened.line + 1})" if opened and opened.line + 1 != line else ""
    cure = "Check the indentation, brackets and quotes; put quotes around a value that has ':' or starts with '*'."
    return document.error_on(line, f"{getattr(error, 'problem', 'not valid YAML')}{since}", cure)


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
        return self.document.error_on(event.start_mark.line + 1, cause, cure)

    def text(self, event: Any) -> str:
        """Credentials get no further than here. A flag with its values is several words."""
        words = re.split(r"(\s+)", event.value) if re.match(r"--?[\w-]+\s", event.value) else [event.value]
        try:
            return "".join(str(withhold(word)) for word in words)
        except InputError as error:
            raise self.error(event, error.cause, error.cure) from error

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
            value = None if not event.style and event.value in ("", "~", "null", "Null", "NULL") else self.text(event)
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
            key = self.spell_key(location, self.text(event))
            if key in own:
                cause = f"duplicate key '{self.text(event)}', first on line {self.document.lines[(*location, key)]}"
                raise self.error(event, cause, "Keep one, or join their values.")
            self.document.lines[(*location, key)] = event.start_mark.line + 1
            own[key] = self.read(next(self.stream), (*location, key))
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise self.document.error((*location, "<<"), "'<<' takes a mapping", "Write `<<: *anchor`.")
            own = other | own
        return own
