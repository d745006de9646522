"""What a compile is likely to cost on this machine."""

from ortmatrix.plan.builds.recipe import Recipe
from ortmatrix.records import CompileEstimate

# Processor minutes, rounded from the builds in docs/building.md.
CORE = 20
MORE_FOR_FLAVOR = {"inference": 0, "training-ops": 3, "training-apis": 3, "training": 8}
HOST_CODE = {"cuda": 20, "rocm": 30}  # what a provider compiles again for each flavor
DEVICE_CODE = {"cuda": 60, "rocm": 12}  # for each architecture
EVERY_CELL = 4


def estimate_compile(recipe: Recipe, command: str) -> CompileEstimate:
    providers, version = recipe.built_providers, recipe.version or recipe.source.ref
    minutes = {
        "core": CORE,
        recipe.flavor: MORE_FOR_FLAVOR[recipe.flavor],
        f"{recipe.flavor}-{recipe.provider}": EVERY_CELL,
        **{f"{recipe.flavor}, {name} host code": HOST_CODE[name] for name in providers if name in HOST_CODE},
        **{
            f"{name} code for {architecture}": DEVICE_CODE[name]
            for name in providers
            for architecture in recipe.architectures
            if name in DEVICE_CODE
        },
    }
    seconds = {f"{version} {part}": 60 * each / recipe.parallel() for part, each in minutes.items() if each}
    # Upstream's dependencies are compiled too, and bring kernels that Debian's lack.
    return CompileEstimate(command=command, seconds=seconds, at_least=recipe.options.dependencies != "system")
