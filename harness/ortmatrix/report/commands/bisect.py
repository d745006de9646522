"""The answer of `ortmatrix bisect`, in words."""

from ortmatrix.search.answer import Bisection
from ortmatrix.units import listed

WHOLE_SHARE = 0.8  # a smaller one is worth a word; a larger one is the whole, within the noise
MOST_FILES = 10
_VERBS = {
    "fails": "fails",
    "differs": "differs",
    "slower": "is slower",
    "load": "loads more slowly",
    "memory": "takes more memory",
    "bigger": "is bigger",
}


def lines(found: Bisection) -> list[str]:
    if found.unchecked:
        return [f"Could not tell whether {found.bad[:12]} is worse than {found.good[:12]}.", *found.unchecked]
    if not (found.symptom and found.first_bad and found.last_good):
        return [f"No symptom: {found.evidence}."]
    noun = "release" if found.subject is None else "commit"
    settings = " ".join(f"{name}={value}" for name, value in found.settings.items() if (name, value) != ("threads", 1))
    where = f"{found.workload} {found.mode}{f' with {settings}' if settings else ''}"
    task = _VERBS[found.symptom] + ("" if found.symptom == "bigger" else f" on {where}")
    if found.fix:
        first, suspects = f"first {noun} with the fix", [*reversed(found.skipped), found.last_good]
        other_side = f"Before the fix, {found.first_bad} {task}."
    else:
        first, suspects = f"first {noun} that {task}", [*found.skipped, found.first_bad]
        other_side = f"The last good {noun} is {found.last_good}."
    if found.skipped:
        hidden = set(found.skipped) <= set(found.untestable)
        said = [f"The {first} is one of {listed(suspects, 8)}."]
        said.append("All but the last could not be tried." if hidden else "No single one of them stands out.")
    else:
        said = [f"{suspects[0]} is the {first}.", *([f"Subject: {found.subject}"] if found.subject else [])]
    said += [other_side, f"Evidence: {found.evidence}", *([f"Operator: {found.operator}"] if found.operator else [])]
    sides = [f"{a} {b}" for a, b in ((found.good, found.last_good), (found.first_bad, found.bad)) if a != b]
    if sides and found.share is not None and found.share < WHOLE_SHARE:
        said.append(
            f"That is {found.share:.0%} of the whole change, {found.whole}. For the rest, bisect {listed(sides)}."
        )
    return [*said, *([f"Files: {listed(found.files, MOST_FILES)}"] if found.files else [])]
