"""The session settings that a row can have. A name with a dot is a session config key, or a provider's option."""

from collections.abc import Mapping

SettingValue = int | str

PROVIDER_PREFIX = "provider."
SWITCH = ("on", "off")
OPTIMIZATION_LEVELS = {"none": 0, "basic": 1, "extended": 2, "all": 99}  # as ORT numbers them
# The choices of each. One that has none is a number of threads.
SETTINGS: dict[str, tuple[str, ...]] = {
    "threads": (),
    "inter_threads": (),
    "optimization": tuple(OPTIMIZATION_LEVELS),
    "execution": ("sequential", "parallel"),
    "arena": SWITCH,
    "memory_pattern": SWITCH,
    "spinning": SWITCH,
}
SPINNING_KEYS = ("session.intra_op.allow_spinning", "session.inter_op.allow_spinning")
PARALLEL_THREADS = 2  # with one, ORT would run the nodes in sequence after all


def inter_threads(settings: Mapping[str, SettingValue]) -> int:
    return int(settings.get("inter_threads", PARALLEL_THREADS if settings.get("execution") == "parallel" else 1))


def busy_threads(settings: Mapping[str, SettingValue]) -> int:
    """How many can work at once. The calling thread belongs to both of ORT's pools."""
    beside = inter_threads(settings) - 1 if settings.get("execution") == "parallel" else 0
    return int(settings.get("threads", 1)) + beside


def config_entries(settings: Mapping[str, SettingValue]) -> dict[str, str]:
    dotted = {name: str(value) for name, value in settings.items() if "." in name}
    spinning = dict.fromkeys(SPINNING_KEYS, str(int(settings["spinning"] == "on"))) if "spinning" in settings else {}
    return spinning | {name: value for name, value in dotted.items() if not name.startswith(PROVIDER_PREFIX)}


def provider_options(settings: Mapping[str, SettingValue]) -> dict[str, str]:
    own = (name for name in settings if name.startswith(PROVIDER_PREFIX))
    return {name.removeprefix(PROVIDER_PREFIX): str(settings[name]) for name in own}
