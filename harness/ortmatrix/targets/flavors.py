"""The flavors that ONNX Runtime builds in, and the features that each promises."""

from dataclasses import dataclass

from ortmatrix.targets.releases import within

FEATURES = {
    "inference": "runs a model",
    "training_ops": "has the gradient kernels",
    "optimizers": "has the AdamW kernel",
    "training_api": "has the on-device training API",
    "gradient_builder": "derives a backward graph, so it can make training artifacts",
    "aten_fallback": "hands unknown operators to PyTorch",
    "strided_tensors": "has tensors that are views",
    "torch_interop": "calls custom autograd functions",
    "legacy_trainer": "has the deprecated TrainingSession",
    "prepacking": "packs constant weights when it loads",
}


@dataclass(frozen=True)
class Flavor:
    flags: tuple[str, ...]
    features: frozenset[str]
    versions: str = ""
    makes_wheel: bool = True


_INFERENCE = frozenset({"inference", "prepacking"})
_KERNELS = _INFERENCE | {"training_ops", "optimizers"}
_ON_DEVICE = _KERNELS | {"training_api"}
FLAVORS = {
    "inference": Flavor((), _INFERENCE),
    "training": Flavor(("--enable_training",), frozenset(FEATURES)),
    "training-apis": Flavor(("--enable_training_apis",), _ON_DEVICE, ">=1.14", makes_wheel=False),
    "training-ops": Flavor(("--enable_training_ops",), _KERNELS),
}
# They change weights and gradients where these lie. On the CPU they would change a copy of a GPU's.
IN_PLACE_OPERATORS = ("com.microsoft::AdamWOptimizer", "com.microsoft::InPlaceAccumulatorV2")


def expected_features(flavor: str, version: str | None, has_library: bool) -> frozenset[str]:
    dropped = {
        "legacy_trainer": within(version, ">=1.17"),
        "training_api": within(version, "<1.14"),
        "torch_interop": has_library,  # --build_shared_lib turns it off, with only a warning
    }
    return FLAVORS[flavor].features - {name for name, gone in dropped.items() if gone}


def flavor_with(features: set[str]) -> str:
    """The flavor of a binary that has these features."""
    marks = {"gradient_builder": "training", "training_api": "training-apis", "training_ops": "training-ops"}
    return next((flavor for feature, flavor in marks.items() if feature in features), "inference")
