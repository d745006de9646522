"""How small `reduce` makes each of the real faults, and how long that takes."""

import sys
import tempfile
from pathlib import Path

from common import Targets, ortmatrix
from faults import FAULTS, hidden


def main() -> None:
    targets = Targets()
    for name in sys.argv[1:] or FAULTS:
        fault, minutes = FAULTS[name], 5 if FAULTS[name].symptom == "slower" else 2
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            ortmatrix("inspect", *fault.binaries, cwd=folder)  # which installs them
            done = ortmatrix("reduce", *fault.binaries, *hidden(fault.add, folder), "--out=out", "--json", cwd=folder)
        found = done.json
        figure = "{name}: {original_nodes} nodes to {nodes} {operators}, in {trials} trials".format(name=name, **found)
        right = found["symptom"] == fault.symptom and fault.operator in " ".join(found["operators"])
        met = right and found["nodes"] <= 3 and done.seconds <= 60 * minutes and not found["needs_your_values"]
        targets.judge(f"{figure} and {done.seconds:.0f} s; optimizer {found['optimizer']}", f"3 in {minutes} min", met)
    targets.exit()


if __name__ == "__main__":
    main()
