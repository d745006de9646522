"""The settings that a row can have. A name with a dot is a session config key, a run option or a provider's option."""

from collections.abc import Mapping
from typing import NamedTuple

SettingValue = int | float | str


class Amount(NamedTuple):
    noun: str
    least: float  # a whole number, where only those will do
    most: int


PROVIDER_PREFIX, RUN_PREFIX = "provider.", "run."
UNSET = "unset"  # the value with which a sweep leaves a key out
SWITCH = ("on", "off")
OPTIMIZATION_LEVELS = {"none": 0, "basic": 1, "extended": 2, "all": 99}  # as ORT numbers them
THREADS = Amount("threads", 1, 1024)
SETTINGS: dict[str, tuple[str, ...] | Amount] = {
    "threads": THREADS,
    "inter_threads": THREADS,
    "optimization": tuple(OPTIMIZATION_LEVELS),
    "execution": ("sequential", "parallel"),
    "arena": SWITCH,
    "memory_pattern": SWITCH,
    "spinning": SWITCH,
    "callers": Amount("callers", 1, 256),
    "sessions": Amount("sessions", 1, 64),
    "cpus": Amount("cores", 0.05, 1024),
    "rate": Amount("requests a second", 0.5, 1_000_000),
}
OF_REQUESTS = ("callers", "sessions", "rate")  # only inference has requests
SPINNING_KEYS = ("session.intra_op.allow_spinning", "session.inter_op.allow_spinning")
# ORT would take these as session keys too, and ignore them.
RUN_KEYS = (
    "memory.enable_memory_arena_shrinkage",
    "disable_synchronize_execution_providers",
    "gpu_graph_id",
    "qnn.htp_perf_mode",
    "qnn.htp_perf_mode_post_run",
    "qnn.rpc_control_latency",
)
PARALLEL_THREADS = 2  # with one, ORT would run the nodes in sequence after all


def inter_threads(settings: Mapping[str, SettingValue]) -> int:
    return int(settings.get("inter_threads", PARALLEL_THREADS if settings.get("execution") == "parallel" else 1))


def busy_threads(settings: Mapping[str, SettingValue]) -> int:
    """How many can work on one request at once. The calling thread belongs to both of ORT's pools."""
    beside = inter_threads(settings) - 1 if settings.get("execution") == "parallel" else 0
    return int(settings.get("threads", 1)) + beside


def describes_traffic(settings: Mapping[str, SettingValue]) -> bool:
    return any(name in (*OF_REQUESTS, "cpus") or name.startswith(RUN_PREFIX) for name in settings)


def config_entries(settings: Mapping[str, SettingValue]) -> dict[str, str]:
    spinning = dict.fromkeys(SPINNING_KEYS, str(int(settings["spinning"] == "on"))) if "spinning" in settings else {}
    keys = _keys(settings, "").items()
    return spinning | {name: value for name, value in keys if not name.startswith((PROVIDER_PREFIX, RUN_PREFIX))}


def provider_options(settings: Mapping[str, SettingValue]) -> dict[str, str]:
    return _keys(settings, PROVIDER_PREFIX)


def run_options(settings: Mapping[str, SettingValue]) -> dict[str, str]:
    return _keys(settings, RUN_PREFIX)


def _keys(settings: Mapping[str, SettingValue], prefix: str) -> dict[str, str]:
    own = (name for name, value in settings.items() if "." in name and name.startswith(prefix) and value != UNSET)
    return {name.removeprefix(prefix): str(settings[name]) for name in own}
