"""What a binary is: its version, providers and features, each found by a probe in a worker."""

from contextlib import ExitStack
from pathlib import Path

from pydantic import BaseModel

from ortmatrix.binaries.binary import Binary, holds_text
from ortmatrix.errors import Setback
from ortmatrix.launch.launcher import Launch, Launcher, default_driver, prepare_launch
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.artifact_maker import makers
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Feature
from ortmatrix.system.cache import cached, discard
from ortmatrix.system.digests import file_digest
from ortmatrix.targets.flavors import FEATURES
from ortmatrix.workloads.artifacts import training_artifacts
from ortmatrix.workloads.probe_models import write_probe_models
from ortmatrix.workloads.workload import code_digest, prepare_workload

# Where no behaviour shows a feature, a string in the binary does.
TELLING_STRINGS = {
    "strided_tensors": "SetShapeAndStrides",
    "gradient_builder": "gradient builder has not been registered",
    "legacy_trainer": "orttraining/core/session/training_session.cc",
}
ONLY_PYTHON_EXPOSES = ("gradient_builder", "legacy_trainer")


class Identity(BaseModel):
    version: str
    providers: list[str]  # by ORT's names
    features: dict[str, Feature]
    lasting: bool = True  # false where a probe was hindered by something that may pass


def identify(binary: Binary, launcher: Launcher) -> Identity:
    key = binary.sha256, binary.image, code_digest(), file_digest(Path(__file__))

    def probe(folder: Path) -> None:
        (folder / "identity.json").write_text(_probe_all(binary, launcher).model_dump_json())

    folder = cached("probes", key, f"features of {binary.main.name}", probe)
    identity = Identity.model_validate_json((folder / "identity.json").read_text())
    if not identity.lasting:
        discard(folder)
    return identity


def _probe_all(binary: Binary, launcher: Launcher) -> Identity:
    launch = prepare_launch(binary, default_driver(binary))
    job = launcher.job(models=cached("models", ("probes", code_digest()), "probe models", write_probe_models))
    features, hindered = {}, False
    with ExitStack() as stack:
        worker = stack.enter_context(launcher.starting(launch))
        greeting = launcher.greeting(worker)
        version = greeting["version"].partition("+")[0]
        for name in FEATURES:
            if worker.ending:  # a probe may kill its process, and must not take the others along
                worker = stack.enter_context(launcher.worker(launch))
            try:
                if name == "training_api":
                    features[name], hindered = _training_api(greeting["training_api"], version, launch, launcher)
                else:
                    features[name] = _probe(name, binary, worker, job)
            except Setback as setback:
                features[name] = Feature(present=None, evidence=f"the probe did not finish: {setback}")
    lasting = not hindered and all(feature.present is not None for feature in features.values())
    return Identity(version=version, providers=greeting["providers"], features=features, lasting=lasting)


def _probe(name: str, binary: Binary, worker: Worker, job: dict[str, object]) -> Feature:
    if name not in TELLING_STRINGS or (binary.module and name in ONLY_PYTHON_EXPOSES):
        return Feature(**worker.ask("probe", name=name, job=job))
    present = holds_text(binary.main, TELLING_STRINGS[name])
    evidence = f'the string "{TELLING_STRINGS[name]}" is {"" if present else "not "}in the binary; nothing was run'
    return Feature(present=present, evidence=evidence)


def _training_api(offered: bool, version: str, launch: Launch, launcher: Launcher) -> tuple[Feature, bool]:
    """And whether something that may pass kept it from taking a step."""
    entry = "GetTrainingApi" if launch.hello["driver"] == "c" else "the Python module's training Module"
    if not offered:
        return Feature(present=False, evidence=f"{entry} is {'null' if entry == 'GetTrainingApi' else 'absent'}"), False
    try:
        artifacts = training_artifacts(prepare_workload(WorkloadSpec("mlp")), version, makers(launcher))
    except Setback as setback:
        evidence = f"{entry} is there; no step was taken, as {setback.cause}"
        return Feature(present=True, evidence=evidence), setback.status != "unsupported"
    with launcher.worker(launch) as worker:
        worker.ask("load", job=launcher.job(artifacts=artifacts.files, inputs=artifacts.inputs, learning_rate=1e-3))
        first, second = worker.loss(), worker.loss()
    evidence = f"a training step took the loss from {first:.4g} to {second:.4g}"
    return Feature(present=second < first, evidence=evidence), False
