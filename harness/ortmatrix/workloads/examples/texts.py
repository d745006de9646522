"""A file of texts: one on each line, or a table of them with their labels."""

import csv
import json
import re
import tempfile
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ortmatrix.errors import InputError
from ortmatrix.workloads.examples.example import Arrays, Example
from ortmatrix.workloads.given_inputs import LABEL_NAMES

ENDINGS = (".txt", ".csv", ".tsv")
TEXT_COLUMN = re.compile(r"(text|sentence|prompt|question|premise|hypothesis)_?(\d|a|b|pair)?")
# Gives the arrays of a text, or of a pair of them. It is told the text's place, for its messages.
Encode = Callable[[list[str], str], Arrays]


class Line(NamedTuple):
    number: int
    texts: list[str]
    label: str = ""


def holds_texts(path: Path) -> bool:
    return path.suffix.lower() in ENDINGS and not path.is_dir()


class Texts:
    """They wait in a temporary file, where each can be found by its number."""

    def __init__(self, path: Path, encode: Encode, classes: Callable[[], dict[str, int]]) -> None:
        self.path, self.encode, self.classes = path, encode, classes
        self.spool, self.offsets = tempfile.TemporaryFile(), array("Q")  # noqa: SIM115
        weakref.finalize(self, self.spool.close)
        for line in _read(path):
            self.offsets.append(self.spool.tell())
            self.spool.write(f"{json.dumps(line)}\n".encode())
        if not self.offsets:
            raise InputError(f"{path} holds no text", "Write one on each line.")

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, number: int) -> Example:
        self.spool.seek(self.offsets[number])
        line = Line(*json.loads(self.spool.readline()))
        place = f"line {line.number} of {self.path.name}"
        labels = np.array([self._class(line.label)]) if line.label else None
        return Example(f"line {line.number}", place, self.encode(line.texts, place), labels)

    def _class(self, label: str) -> int | str:
        """Its number, where it has one."""
        is_number = re.fullmatch(r"-?[0-9]{1,9}(\.0)?", label)
        return int(float(label)) if is_number else self.classes().get(label.lower(), label)


def _read(path: Path) -> Iterator[Line]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            plain = (Line(number, [text.rstrip("\n")]) for number, text in enumerate(file, start=1))
            lines = plain if path.suffix.lower() == ".txt" else _rows(path, file)
            yield from (line for line in lines if "".join(line.texts).strip())
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not in UTF-8", "Save it with that encoding.") from error
    except OSError as error:
        raise InputError(f"cannot read the inputs {path}: {error.strerror}", "Check the path.") from error


def _rows(path: Path, file: Iterable[str]) -> Iterator[Line]:
    csv.field_size_limit(2**30)
    # In the usual .tsv files, a quotation mark is part of the text.
    tabs = path.suffix.lower() == ".tsv"
    reader = csv.reader(file, "excel-tab", quoting=csv.QUOTE_NONE) if tabs else csv.reader(file, strict=True)
    rows = (row for row in reader if "".join(row).strip())
    try:
        header = [name.strip().lower() for name in next(rows, [])]
        texts = [at for at, name in enumerate(header) if TEXT_COLUMN.fullmatch(name)]
        label = next((header.index(name) for name in LABEL_NAMES if name in header), None)
        if header and len(texts) not in (1, 2):
            cause = f"{path} needs a column named text, and its first line has: {' | '.join(header)[:100]}"
            raise InputError(
                cause, f"Start it with the columns text and label, split by {'a tab' if tabs else 'a comma'}."
            )
        for row in rows:
            if len(row) != len(header):
                cause = f"line {reader.line_num} of {path} has {len(row)} columns, and the first has {len(header)}"
                raise InputError(cause, "Take the tabs out of its text." if tabs else "Put its text in double quotes.")
            yield Line(reader.line_num, [row[at] for at in texts], "" if label is None else row[label].strip())
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} of {path} is not CSV: {error}", "Check its quotes.") from error
