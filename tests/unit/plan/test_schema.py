"""The schema that editors check matrix.yaml against."""

import json

import jsonschema
import pytest

from fleet_actions import load
from ortmatrix.plan.matrix.schema import matrix_schema
from support import ROOT

SCHEMA = json.loads((ROOT / "matrix.schema.json").read_text())


def test_the_file_is_what_the_code_gives():
    assert matrix_schema() == SCHEMA, "run: python -m ortmatrix.plan.matrix.schema > matrix.schema.json"


@pytest.mark.parametrize(
    "path", [ROOT / "matrix.yaml", *sorted(ROOT.glob("examples/*.yaml"))], ids=lambda path: path.name
)
def test_every_example_is_valid(path):
    jsonschema.validate(load(path), SCHEMA)


@pytest.mark.parametrize(
    "matrix", [{"provders": []}, {"flavors": ["lean"]}, {"include": [{"build": {"flgs": []}}]}, {"across": "time"}]
)
def test_a_mistake_is_not(matrix):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(matrix, SCHEMA)


def test_init_points_editors_to_it(cli):
    cli("init", "--matrix", "ci/m.yaml")
    named = (cli.folder / "ci" / "m.yaml").read_text().splitlines()[0].partition("$schema=")[2]
    assert json.loads((cli.folder / "ci" / named).read_text()) == SCHEMA
