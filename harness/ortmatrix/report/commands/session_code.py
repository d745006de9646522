"""A row's session, as a user's Python would make it."""

from collections.abc import Iterator, Mapping

from ortmatrix.targets.providers import provider_named
from ortmatrix.targets.settings import SettingValue, config_entries, inter_threads, provider_options

_LEVELS = {"none": "DISABLE_ALL", "basic": "ENABLE_BASIC", "extended": "ENABLE_EXTENDED"}
_SWITCHES = {"arena": "enable_cpu_mem_arena", "memory_pattern": "enable_mem_pattern"}


def session_code(settings: Mapping[str, SettingValue], provider_name: str, model: str) -> Iterator[str]:
    """The statements that set its options, and last the expression that makes it. `model` is an expression."""
    provider = provider_named(provider_name)
    yield "options = ort.SessionOptions()"
    yield f"options.intra_op_num_threads = {settings['threads']}"
    if settings.get("execution") == "parallel":
        yield "options.execution_mode = ort.ExecutionMode.ORT_PARALLEL"
        yield f"options.inter_op_num_threads = {inter_threads(settings)}"
    if level := _LEVELS.get(str(settings.get("optimization"))):
        yield f"options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_{level}"
    yield from (f"options.{own} = False" for name, own in _SWITCHES.items() if settings.get(name) == "off")
    yield from (f"options.add_session_config_entry({key!r}, {it!r})" for key, it in config_entries(settings).items())
    own = provider.started_with(int(settings["threads"])) | provider_options(settings)
    if provider.plugin:
        yield f"# First register {provider.plugin} with ort.register_execution_provider_library()."
        yield f"devices = [each for each in ort.get_ep_devices() if each.ep_name == {provider.ort_name!r}]"
        yield f"options.add_provider_for_devices(devices[:1], {own!r})"
    named = "" if provider.plugin else f", providers=[{(provider.ort_name, own) if own else provider.ort_name!r}]"
    yield f"ort.InferenceSession({model}, options{named})"
