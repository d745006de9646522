"""The comment on a pull request."""

import re

from ortmatrix.records import Settings
from ortmatrix.report.exports.comment import MOST_CHARACTERS
from synthetic_runs import TWELVE_CELLS, Night

OLD, NEW = "inference-cpu@1.21.0", "inference-cpu@1.22.0"
GATED = {"settings": Settings(awaited=["slower", "differ"])}


def comment(cli, night):
    night.write(cli.folder / "results")
    return cli("report", "--format", "comment").out.partition("<details>")


def test_gates_and_changed_rows_stand_above_the_fold(cli):
    night = Night(0, cells=(OLD, NEW), modes=("inference",), reference=None, slower={NEW: 1.3}, header=GATED)
    above, _, below = comment(cli, night)
    assert "❌ --fail-on slower: fail" in above and "✅ --fail-on differ: pass" in above
    assert above.count("| slower |") == 3 and len(list(filter(None, above.splitlines()))) <= 15
    assert "Synthetic data" in above and "first step" in below and below.endswith("</details>\n")


def test_a_name_notifies_nobody_and_stays_text(cli):
    (folder := cli.folder / "results").mkdir()
    file = Night(0, cells=(OLD, NEW), reference=None, sets=3).write(folder) / "run.jsonl"
    file.write_text(file.read_text().replace(NEW, "@team </details><img src=x>"))
    text = cli("report", "--format", "comment").out
    assert "team" in text and "@team" not in text
    assert re.findall(r"(?<!\\)<[^>]*>", text) == ["<details>", "<summary>", "</summary>", "</details>"]


def test_a_large_matrix_stays_within_what_github_takes(cli):
    slower = dict.fromkeys(TWELVE_CELLS[1:], 1.5)
    above, _, below = comment(cli, Night(0, slower=slower, heavier=slower, sets=3, header=GATED))
    assert len(above) < 5000 and "more." in above and len(below) < MOST_CHARACTERS + 200
