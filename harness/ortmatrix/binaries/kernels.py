"""Reads a provider's kernels from the names that ORT's macros give their classes."""

import re
from collections.abc import Iterable

# Such as kCpuExecutionProvider_Relu_kOnnxDomain_ver14_float, after its length, as the compiler writes names.
_CLASS = re.compile(r"BuildKernelCreateInfo\w+?(\d+)(k[A-Za-z]+ExecutionProvider_\w+)")


def kernel_classes(symbols: Iterable[str]) -> list[str]:
    found = (_CLASS.search(symbol) for symbol in symbols if "BuildKernelCreateInfo" in symbol)
    return sorted({match[2][: int(match[1])] for match in found if match})
