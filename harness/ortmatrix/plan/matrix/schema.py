"""The JSON schema of matrix.yaml, for editors. `python -m ortmatrix.plan.matrix.schema` prints matrix.schema.json."""

import json
from typing import Any

from ortmatrix.plan.matrix.sections import Matrix, Section

SCALAR = {"type": ["string", "number", "boolean"]}  # to ortmatrix, every scalar is text


def matrix_schema() -> dict[str, Any]:
    schema = Matrix.model_json_schema()
    sections = {each.__name__: each for each in Section.__subclasses__()}
    definitions = {name: _section(sections[name], each) for name, each in schema.pop("$defs").items()}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "ortmatrix matrix"}
    return head | _section(Matrix, schema) | {"$defs": definitions}


def _section(section: type[Section], schema: dict[str, Any]) -> dict[str, Any]:
    keys = {name: _as_typed(each) for name, each in schema["properties"].items()}
    kinds = ["object", "string", "boolean"] if "from_text" in vars(section) else "object"
    return {"type": kinds, "properties": keys, "additionalProperties": False}


def _as_typed(schema: dict[str, Any]) -> dict[str, Any]:
    """Pydantic describes a value as it is once read. This describes what may stand in the file."""
    told = {key: schema[key] for key in ("description", "examples") if key in schema}
    if "anyOf" in schema:
        return told | _as_typed(next(each for each in schema["anyOf"] if each != {"type": "null"}))
    if schema.get("type") == "array":
        item = _as_typed(schema["items"])
        return told | {"anyOf": [{"type": "array", "items": item}, item]}
    if schema.get("type") == "object":
        return told | {"type": ["object", "array"]}
    if schema.get("type") == "string" and "enum" not in schema:
        return told | SCALAR
    return {key: value for key, value in schema.items() if key not in ("title", "default")}


if __name__ == "__main__":
    print(json.dumps(matrix_schema(), indent=2))
