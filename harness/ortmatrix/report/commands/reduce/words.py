"""A reduction in words: for its user, and for upstream's issue form."""

import re
from collections.abc import Iterator

from ortmatrix.records import RowKey
from ortmatrix.report.commands.bug_report import public_value, without_paths
from ortmatrix.search.reducing.answer import Finished, Reduction
from ortmatrix.search.reducing.optimizers import Cure
from ortmatrix.search.reducing.start import Start
from ortmatrix.search.symptoms import TIMED, UNSTEADY
from ortmatrix.targets.optimizers import DISABLING_KEY
from ortmatrix.units import listed, plural, show_ratio
from ortmatrix.workloads.precision import QUANTIZED_OPERATORS

_VERBS = {
    "fails": "fails",
    "differs": "gives other outputs",
    "slower": "is slower",
    "load": "loads more slowly",
    "memory": "takes more memory",
}
_FORMS_WORDS = {"x86_64": "X64", "aarch64": "ARM64", "cpu": "Default CPU"}


def sides(start: Start) -> list[str]:
    """GOOD and BAD, by commit or version, and by the settings that set them apart. A binary's name may be private."""
    builds = [
        f"commit {commit[:12]}" if commit else it for commit, it in zip(start.commits, start.versions, strict=True)
    ]

    def side(version: str, own: RowKey, other: RowKey, word: str) -> str:
        apart = [f"{name}={public_value(it)}" for name, it in own.settings.items() if other.settings.get(name) != it]
        alike = own.cell != other.cell and len({*builds}) == 1
        return f"{f'the {word} build of ' * alike}{version}{f' with {listed(apart)}' * bool(apart)}"

    return [
        side(builds[0], start.good, start.bad, "good"),
        side(builds[1], start.bad, start.good, "bad"),
    ]


def title(found: Reduction, start: Start) -> str:
    (good, bad), what = sides(start), " + ".join(found.operators[:4]) + " + ..." * bool(found.operators[4:])
    if start.symptom == UNSTEADY:
        return f"{what} gives changing outputs for the same inputs in {bad}"
    return (
        f"{what} {_VERBS[start.symptom.name]} in {bad}{', and not' if found.symptom == 'fails' else ' than'} in {good}"
    )


def lines(found: Reduction, out: str) -> list[str]:
    """The answer comes last."""
    if found.unchecked:
        return [*found.unchecked, "Could not tell whether BAD has a symptom. Nothing was written."]
    if not found.symptom:
        return ["No symptom, so nothing was written."]
    share = f" That is {found.share:.0%} of what it adds to the whole model." if found.share else ""
    size = f"{found.original_nodes} nodes came down to {found.nodes} ({listed(found.operators, 4)})"
    said = [
        f"Measured afresh: {found.evidence.rstrip('.')}.{share}",
        *([_cure(found.cure, found)] if found.cure else []),
    ]
    if found.is_withheld:
        needs = ["your own values"] * found.needs_your_values
        needs += [
            f"the custom {listed(found.custom_operators, 4)}, named as in your model"
        ] * found.needs_your_operators
        return [
            *said,
            f"{size}, but it shows only with {listed(needs)}. Nothing was written; --keep-values allows that.",
        ]
    values = "It holds weights and inputs of yours" if found.has_your_values else "Its values are seeded"
    return [*said, f"{size}, in {out}. {values}. Read report.md before you post it."]


def _cure(cure: Cure, found: Reduction) -> str:
    cause = (
        f"The optimizer {listed(cure.optimizers)} causes it"
        if cure.optimizers
        else "It goes away without optimizations"
    )
    if not cure.cures_whole_model:
        return f"{cause}, but {cure.setting} does not cure the whole model."
    against = "the good side's" if found.symptom == "fails" else "what it is now"
    cost = (
        f": its time is then {show_ratio(cure.time_ratio, cure.interval)} against {against}" if cure.time_ratio else ""
    )
    return f"{cause}. `{cure.setting}` cures the whole model{cost}."


def issue_form(finished: Finished, notes: list[str]) -> str:
    """Under the headings of upstream's forms: that for performance, or the general one."""
    found, start = finished.reduction, finished.start
    facts = {name: _FORMS_WORDS.get(value, value) for name, value in start.platform.items()}
    beside = [f"{name}: {facts.pop(name)}" for name in ("Processor", "Python") if name in facts]
    fields = {
        "Describe the issue": "\n\n".join(_description(finished, beside)),
        "To reproduce": "\n\n".join(_steps(start, notes)),
        "Urgency": "_No response_",
        **{name: facts.pop(name) for name in ("Platform", "OS Version", "ONNX Runtime Installation")},
        "ONNX Runtime Version or Commit ID": start.commits[1] or start.versions[1],
        **{name: facts.get(name, "_No response_") for name in _LATER_FIELDS},
    }
    if found.symptom in TIMED:
        quantized = any(re.search(QUANTIZED_OPERATORS, name) for name in found.operators)
        fields |= {"Model File": "`model.onnx`, attached.", "Is this a quantized model?": "Yes" if quantized else "No"}
    heading = f"# {'[Performance] ' * (found.symptom in TIMED)}{title(found, start)}"
    return "\n\n".join([heading, *(f"### {name}\n\n{text}" for name, text in fields.items())]) + "\n"


_LATER_FIELDS = ("ONNX Runtime API", "Architecture", "Execution Provider", "Execution Provider Library Version")


def _description(finished: Finished, beside: list[str]) -> Iterator[str]:
    found = finished.reduction
    yield f"{title(found, finished.start)}. The attached model has {plural(found.nodes or 0, 'node')}, and shows it:"
    yield "\n".join(f"    {line}" for line in without_paths(found.evidence).splitlines())
    if found.cure:
        off = f"`{DISABLING_KEY}={found.optimizer}`" if found.optimizer else "graph optimizations off"
        yield f"With {off}, it goes away or is within the tolerance."
    yield f"Its values are {'real ones' if found.has_your_values else 'seeded random ones'}. {'; '.join(beside)}."


def _steps(start: Start, notes: list[str]) -> Iterator[str]:
    yield "Put `model.onnx`, `inputs.npz` and `reproduce.py` into one folder, and run:"
    package = "onnxruntime-gpu" if start.bad.provider in ("cuda", "tensorrt") else "onnxruntime"
    commands = [f"pip install numpy {package}=={each} && python reproduce.py" for each in dict.fromkeys(start.versions)]
    yield "\n".join(f"    {each}" for each in commands)
    yield from notes
