"""tensorboard_protos.py WHEEL FOLDER: write event.proto and its imports from TensorBoard's wheel.

A full training build wants these files. Debian has none, but the wheel holds their descriptors.
"""

import ast
import sys
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto


def read_descriptor(wheel: zipfile.ZipFile, name: str) -> Any:
    module = ast.parse(wheel.read(name.removesuffix(".proto") + "_pb2.py"))
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "AddSerializedFile":
            return FileDescriptorProto.FromString(ast.literal_eval(node.args[0]))
    raise SystemExit(f"the TensorBoard wheel has no descriptor for {name}")


def type_name(field: Any) -> str:
    return str(field.type_name or FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower())


def enum_text(enum: Any) -> str:
    values = "".join(f"  {value.name} = {value.number};\n" for value in enum.value)
    return f"enum {enum.name} {{\n{values}}}\n"


def field_text(field: Any, maps: dict[str, Any]) -> str:
    entry = maps.get(field.type_name.rsplit(".", 1)[-1])
    if entry:
        kind = f"map<{type_name(entry.field[0])}, {type_name(entry.field[1])}>"
    else:
        kind = ("repeated " if field.label == FieldDescriptorProto.LABEL_REPEATED else "") + type_name(field)
    return f"  {kind} {field.name} = {field.number};\n"


def message_text(message: Any) -> str:
    maps = {nested.name: nested for nested in message.nested_type if nested.options.map_entry}
    parts = [enum_text(enum) for enum in message.enum_type]
    parts += [message_text(nested) for nested in message.nested_type if nested.name not in maps]
    parts += [field_text(field, maps) for field in message.field if not field.HasField("oneof_index")]
    for index, oneof in enumerate(message.oneof_decl):
        members = [f for f in message.field if f.HasField("oneof_index") and f.oneof_index == index]
        parts.append(f"oneof {oneof.name} {{\n{''.join(field_text(f, maps) for f in members)}}}\n")
    return f"message {message.name} {{\n{''.join(parts)}}}\n"


def file_text(descriptor: Any) -> str:
    parts = [f'syntax = "proto3";\npackage {descriptor.package};\n']
    for index, name in enumerate(descriptor.dependency):
        public = "public " if index in descriptor.public_dependency else ""
        parts.append(f'import {public}"{PurePosixPath(name).name}";\n')
    parts += [enum_text(enum) for enum in descriptor.enum_type]
    parts += [message_text(message) for message in descriptor.message_type]
    return "".join(parts)


def write_protos(wheel: zipfile.ZipFile, folder: Path) -> None:
    waiting, seen = ["tensorboard/compat/proto/event.proto"], set()
    while waiting:
        name = waiting.pop()
        if name in seen or name.startswith("google/"):
            continue
        seen.add(name)
        descriptor = read_descriptor(wheel, name)
        waiting += descriptor.dependency
        path, text = folder / name, file_text(descriptor)
        # An untouched file keeps its time, so ninja does not compile it again.
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


if __name__ == "__main__":
    write_protos(zipfile.ZipFile(sys.argv[1]), Path(sys.argv[2]))
