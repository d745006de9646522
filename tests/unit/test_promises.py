"""All that a release has offered is still offered. The stored files were written by that release."""

import json

import pytest
import typer.main

from ortmatrix.analysis.result import Summary
from ortmatrix.analysis.summary import summarize
from ortmatrix.cli.app import app
from ortmatrix.plan.matrix.sections import Matrix
from ortmatrix.report.exports.spreadsheet import COLUMNS
from ortmatrix.report.survey import survey
from ortmatrix.store.reader import read_run
from support import ROOT

RELEASED = json.loads((ROOT / "tests" / "stored" / "released-interface.json").read_text())
# These were refused, or did nothing. CHANGELOG.md has the upgrade step.
WITHDRAWN = {"build": {"--build", "--python", "--threshold", "--timeout"}, "bisect": {"--fail-on", "--skip"}}
FORMAT_1 = ROOT / "tests" / "stored" / "format-1"


def paths_in(schema, definitions, prefix=""):
    if "$ref" in schema:
        yield from paths_in(definitions[schema["$ref"].rpartition("/")[2]], definitions, prefix)
    for name, inner in schema.get("properties", {}).items():
        yield prefix + name
        yield from paths_in(inner, definitions, f"{prefix}{name}.")
    for inner in [*schema.get("anyOf", []), schema.get("items"), schema.get("additionalProperties")]:
        yield from paths_in(inner, definitions, prefix) if isinstance(inner, dict) else ()


@pytest.mark.parametrize(("name", "flags"), RELEASED["commands"].items())
def test_commands_and_flags(name, flags):
    command = typer.main.get_command(app)
    for word in name.split():
        command = command.commands[word]
    assert set(flags) - WITHDRAWN.get(name, set()) <= {
        flag for each in command.params for flag in (*each.opts, *each.secondary_opts)
    }


@pytest.mark.parametrize(("model", "part"), [(Matrix, "matrix_keys"), (Summary, "json_fields")])
def test_matrix_keys_and_json_fields(model, part):
    schema = model.model_json_schema(mode="serialization")
    assert set(RELEASED[part]) <= set(paths_in(schema, schema["$defs"]))


def test_csv_columns_keep_their_places():
    assert COLUMNS[: len(RELEASED["csv_columns"])] == RELEASED["csv_columns"]


def test_format_1_gives_the_same_history():
    then, now = json.loads((FORMAT_1 / "history.json").read_text()), survey(FORMAT_1).history.series
    assert [list(series.key[:8]) for series in now] == [series["key"] for series in then]
    assert [[point.value for point in series.points] for series in now] == [
        pytest.approx(each["values"], rel=0.05 if "ratio" in each["key"] else 1e-6) for each in then
    ]


def test_format_1_gains_its_settings_pairs_and_devices():
    summary = summarize(read_run(FORMAT_1))
    rows = {row.variant: row for row in summary.results}
    assert {tuple(row.settings.items()) for row in rows.values()} == {(("threads", 1),)}
    for row in (row for row in rows.values() if row.status == "ok"):
        assert rows[row.baseline_variant].verdict == "baseline"
        assert (row.device.name, row.device.kind) == (summary.run.machine.cpu, "cpu")
