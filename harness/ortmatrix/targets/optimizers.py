"""How single graph optimizers are turned off."""

from collections.abc import Sequence

DISABLING_KEY = "optimization.disable_specified_optimizers"
# A log names the transformers. The rules run within one of them, and each has a name of its own.
RULES_TRANSFORMER = "RuleBasedTransformer"
REWRITE_RULES = """
    EliminateIdentity EliminateSlice UnsqueezeElimination EliminateDropout ExpandElimination CastElimination
    CastChainElimination PreShapeNodeElimination NoopElimination DivMulFusion FuseReluClip GemmSumFusion
    GemmTransposeFusion NotWhereFusion ConvAddFusion ConvMulFusion ConvBNFusion Pad_Fusion
    MatMul_BatchNormalization_Fusion LabelEncoderFusion ClipQuantRewrite ReluQuantRewrite
""".split()  # noqa: SIM905


def disabling(names: Sequence[str]) -> str:
    """ORT's header says commas, and its code splits at semicolons."""
    return ";".join(names)
