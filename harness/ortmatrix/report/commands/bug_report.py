"""Bisect's answer as a block for a public bug report: with the platform, and with stand-ins for the user's files.

The command is put together from what is known to be harmless. Only a runtime's own error has to be searched for paths.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from ortmatrix.plan.binary_names import is_requirement
from ortmatrix.plan.plan import Plan
from ortmatrix.plan.sweeps import show_shape
from ortmatrix.plan.workloads import WorkloadSpec, sizes_suffix
from ortmatrix.report.commands.bisect import lines
from ortmatrix.report.exports.markdown import escape
from ortmatrix.report.repeat import Arguments, options_among
from ortmatrix.search.answer import Bisection
from ortmatrix.system.cache import cache_root
from ortmatrix.system.private_paths import without_private_paths
from ortmatrix.targets.drivers import INFERENCE
from ortmatrix.targets.releases import REPOSITORY
from ortmatrix.targets.settings import SettingValue
from ortmatrix.units import listed

HIDDEN = "PATH"
# Each takes a number, a word of ours or a compiled cell's id.
_HARMLESS = {"--budget", "--threshold", "--tolerance", "--timeout", "--max-memory", "--tf32", "--software-gpu"}
_HARMLESS |= {"--python", "--provider", "--driver", "--mode", "--train", "--only", "--new-tokens"}
_WORD_WITH_A_SLASH = re.compile(r"""[^\s'"(\[]*/[^\s'"]*[^\s'")\].,:;]""")


def bug_report(found: Bisection, plan: Plan, source: str | None, typed: Arguments) -> str:
    spec = next(each for each in plan.workloads if each.name == found.workload)
    files = list(_files(spec, plan, source))
    public = found.model_copy(
        update={"settings": {name: public_value(value) for name, value in found.settings.items()}}
    )
    if spec.model:
        public.workload = f"model{sizes_suffix(spec.sizes)}"
    if found.symptom == "fails":
        hidden = [(str(value), HIDDEN) for value in found.settings.values() if public_value(value) != value]
        public.evidence = without_paths(found.evidence, [*((own, shown) for _, own, shown in files), *hidden])
    first, *others = map(escape, lines(public))
    facts = {"ONNX Runtime Version or Commit ID": str(found.first_bad), **found.platform}
    stand_ins = [f"`{shown}`" for _, own, shown in files if own != shown]
    words = ["ortmatrix", "bisect", str(found.last_good), str(found.first_bad), "--symptom", str(found.symptom)]
    words += [word for option, _, shown in files for word in (option, shown)]
    blocks = [
        f"**{first}**",
        "\n".join(f"- {line}" for line in others),
        "System information:",
        "\n".join(f"- {name}: {escape(value)}" for name, value in facts.items()),
        f"To reproduce it{f', with {listed(stand_ins, len(stand_ins))} in the current folder' if stand_ins else ''}:",
        "\n".join(f"    {line}" for line in shlex.join([*words, *_row_options(public, spec, typed)]).splitlines()),
    ]
    return "\n\n".join(blocks)


def _files(spec: WorkloadSpec, plan: Plan, source: str | None) -> Iterator[tuple[str, str, str]]:
    """Each option that names something of the user's, what it names, and what the report calls that."""
    if spec.model:
        yield "--model", spec.model, "model.ort" if spec.model.lower().endswith(".ort") else "model.onnx"
    if spec.inputs:
        yield "--inputs", str(spec.inputs), "inputs" + ("" if spec.inputs.is_dir() else spec.inputs.suffix)
    if spec.tokenizer:
        yield "--tokenizer", spec.tokenizer, "tokenizer.json"
    if source:
        yield "--source", source, source if f"{source.removesuffix('.git')}.git" == REPOSITORY else "source"
    if source and (plan.matrix_file or Path("matrix.yaml").exists()):
        yield "--matrix", os.path.abspath(plan.matrix_file or "matrix.yaml"), "matrix.yaml"
    for option, libraries in (("--custom-ops", plan.custom_ops), ("--plugin", plan.cells[0].plugins)):
        for number, each in enumerate(libraries, start=1):
            ending = ".whl" if ".whl" in each else ".so"
            yield option, each, each if is_requirement(each) else f"{option[2:]}-{number}{ending}"


def _row_options(found: Bisection, spec: WorkloadSpec, typed: Arguments) -> Iterator[str]:
    if not spec.model:
        yield from ("--model" if options_among(typed, {"--model"}) else "--workload", spec.name)
    for name, shape in spec.shapes.items():
        yield from ("--shape", f"{name}={show_shape(shape)}")
    for name, value in found.settings.items():
        yield from ("--set", f"{name}={value}") if (name, value) != ("threads", 1) else ()
    if found.mode != INFERENCE.name and not options_among(typed, {"--mode", "--train"}):  # the matrix asked for it
        yield from ("--mode", str(found.mode))
    yield from options_among(typed, _HARMLESS)


def public_value(value: SettingValue) -> SettingValue:
    """A session key or a provider's option may name a file."""
    return value if re.fullmatch(r"[\w:;+-]*|[\d.]+", str(value)) else HIDDEN


def without_paths(error: str, stand_ins: Iterable[tuple[str, str]] = ()) -> str:
    """What is known is replaced as it is spelt, since it may hold spaces. Then any word with a slash goes."""
    known = {str(folder): "/folder" for folder in (Path.cwd(), Path.home(), cache_root()) if folder.name}
    for own, shown in stand_ins:
        for path in (Path(own), Path(own).resolve()) if own != shown else ():
            known |= {str(path.parent): "/folder"} if path.parent.name else {}
            known |= dict.fromkeys([str(path), *([path.name] if path.suffix else [])], shown)
    known = {" ".join(text.split()): shown for text, shown in known.items() if text.strip()}  # as errors are stored
    own_folders = str(Path.cwd()), str(Path.home())
    known |= {without_private_paths(text): shown for text, shown in known.items() if text not in own_folders}
    pattern = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
    error = re.sub(rf"(?<![\w/])(?:{pattern})(?!\w)", lambda found: known[found[0]], error)
    return _WORD_WITH_A_SLASH.sub(HIDDEN, error)
