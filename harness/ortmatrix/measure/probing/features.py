"""What a binary is: its version, providers and features, each found by a probe in a worker."""

from contextlib import ExitStack
from pathlib import Path

from pydantic import BaseModel

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.requirements import platform_of
from ortmatrix.binaries.strings import is_minimal, read_feature
from ortmatrix.errors import StatusError
from ortmatrix.launch.launcher import Launch, Launcher, default_driver, prepare_launch
from ortmatrix.launch.worker import Worker
from ortmatrix.measure.files.artifact_maker import makers
from ortmatrix.measure.files.conversion import Converter
from ortmatrix.plan.workloads import WorkloadSpec
from ortmatrix.records import Extent, Feature
from ortmatrix.system.cache import cached, discard
from ortmatrix.system.digests import file_digest
from ortmatrix.targets.flavors import FEATURES
from ortmatrix.worker.messages import Job
from ortmatrix.worker.serve import Requests
from ortmatrix.workloads.artifacts import training_artifacts
from ortmatrix.workloads.probe_models import write_probe_models
from ortmatrix.workloads.storing import code_digest
from ortmatrix.workloads.workload import prepare_workload

ONLY_STRINGS_SHOW = ("strided_tensors",)
ONLY_PYTHON_EXPOSES = ("gradient_builder", "legacy_trainer")
MINIMAL_PROBES = {"inference": "no_node", "prepacking": "matmul"}  # and the model of each


class Identity(BaseModel):
    version: str
    providers: list[str]  # by ORT's names
    extent: Extent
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
    features, hindered = {}, False
    with ExitStack() as stack:
        worker = stack.enter_context(launcher.starting(launch))
        greeting = launcher.greeting(worker)
        version = greeting["version"].partition("+")[0]
        extent, job = _extent(binary, version, worker, launcher)
        for name in FEATURES:
            if worker.ending:  # a probe may kill its process, and must not take the others along
                worker = stack.enter_context(launcher.worker(launch))
            try:
                if name == "training_api":
                    features[name], unsure = _training_api(greeting["training_api"], version, extent, launch, launcher)
                    hindered |= unsure
                elif extent == "minimal" and name not in MINIMAL_PROBES:
                    features[name] = read_feature(name, binary, extent)
                else:
                    features[name] = _probe(name, binary, worker, job)
            except StatusError as problem:
                features[name], hindered = Feature(present=None, evidence=f"the probe did not finish: {problem}"), True
    providers = greeting["providers"]
    return Identity(version=version, providers=providers, extent=extent, features=features, lasting=not hindered)


def _extent(binary: Binary, version: str, worker: Worker, launcher: Launcher) -> tuple[Extent, Job]:
    """And the job of the probes, with models that it can load."""
    models = cached("models", ("probes", code_digest()), "probe models", write_probe_models)
    job = launcher.job(models=models, converted={}, reduced=True)
    if is_minimal(binary):
        converter = Converter.of(version, platform_of(binary).machine, launcher)
        converted = {name: converter.to_ort(models / f"{name}.onnx", "none") for name in MINIMAL_PROBES.values()}
        return "minimal", job | {"converted": converted}
    try:
        whole = worker.ask(Requests.probe, name="all_kernels", job=job)["present"]
    except StatusError as problem:
        if problem.resumable:
            raise
        whole = True  # what is wrong with it, the other probes will tell
    return "full" if whole else "reduced", job | {"reduced": not whole}


def _probe(name: str, binary: Binary, worker: Worker, job: Job) -> Feature:
    if name in ONLY_STRINGS_SHOW or (name in ONLY_PYTHON_EXPOSES and not binary.module):
        return read_feature(name, binary, "full")
    return Feature(**worker.ask(Requests.probe, name=name, job=job))


def _training_api(
    offered: bool, version: str, extent: Extent, launch: Launch, launcher: Launcher
) -> tuple[Feature, bool]:
    """And whether something that may pass kept it from taking a step."""
    entry = "GetTrainingApi" if launch.hello["driver"] == "c" else "the Python module's training Module"
    if not offered:
        return Feature(present=False, evidence=f"{entry} is {'null' if entry == 'GetTrainingApi' else 'absent'}"), False
    if extent != "full":
        return Feature(present=True, evidence=f"{entry} is there; its kernels are only those of its own models"), False
    try:
        artifacts = training_artifacts(prepare_workload(WorkloadSpec("mlp")), version, makers(launcher))
    except StatusError as problem:
        evidence = f"{entry} is there; no step was taken, as {problem.cause}"
        return Feature(present=True, evidence=evidence), problem.status != "unsupported"
    with launcher.worker(launch) as worker:
        worker.ask(
            Requests.load, job=launcher.job(artifacts=artifacts.files, inputs=artifacts.inputs, learning_rate=1e-3)
        )
        first, second = worker.loss(), worker.loss()
    evidence = f"a training step took the loss from {first:.4g} to {second:.4g}"
    return Feature(present=second < first, evidence=evidence), False
