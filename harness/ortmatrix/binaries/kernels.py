"""Reads a provider's kernels from the names that ORT's macros give their classes."""

import re
from collections import defaultdict
from collections.abc import Iterable

# Such as kCpuExecutionProvider_Relu_kOnnxDomain_ver14_float, after its length, as the compiler writes names.
_SYMBOL = re.compile(r"BuildKernelCreateInfo\w+?(\d+)(k[A-Za-z]+ExecutionProvider_\w+)")
_CLASS = re.compile(r"k([A-Za-z]+)ExecutionProvider_(\w+?)_(k[A-Za-z]+Domain)_ver")
DOMAINS = {
    "kOnnxDomain": "ai.onnx",
    "kMLDomain": "ai.onnx.ml",
    "kMSDomain": "com.microsoft",
    "kMSExperimentalDomain": "com.microsoft.experimental",
    "kMSNchwcDomain": "com.microsoft.nchwc",
    "kMSInternalNHWCDomain": "com.ms.internal.nhwc",
    "kPytorchAtenDomain": "org.pytorch.aten",
}


def operator_name(domain: str, op_type: str) -> str:
    return f"{domain or 'ai.onnx'}::{op_type}"


def kernel_classes(symbols: Iterable[str]) -> list[str]:
    found = (_SYMBOL.search(symbol) for symbol in symbols if "BuildKernelCreateInfo" in symbol)
    return sorted({match[2][: int(match[1])] for match in found if match})


def operators_by_provider(classes: Iterable[str]) -> dict[str, list[str]]:
    operators = defaultdict(set)
    for found in filter(None, map(_CLASS.match, classes)):
        operators[found[1].lower()].add(operator_name(DOMAINS.get(found[3], found[3]), found[2]))
    return {provider: sorted(names) for provider, names in operators.items()}
