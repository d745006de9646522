"""Carries the host's proxy, index and certificate settings into builds, whose logs are then cleared of them."""

import os
import re

from ortmatrix.system.index import pip_settings
from ortmatrix.system.secrets import remember_setting

# Docker keeps these build arguments, and no others, out of an image's history.
PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "all_proxy")
INDEX_SETTINGS = ("index-url", "extra-index-url", "trusted-host")


def proxy_settings() -> dict[str, str]:
    found = {name: value for name in PROXY_VARIABLES if (value := os.environ.get(name) or os.environ.get(name.upper()))}
    if proxy := pip_settings().get("proxy"):
        found = {"http_proxy": proxy, "https_proxy": proxy} | found
    _remember_engines_proxies()
    return _remembered(found | {name.upper(): value for name, value in found.items()})


def index_settings() -> dict[str, str]:
    settings = pip_settings()
    return _remembered(
        {f"PIP_{key.upper().replace('-', '_')}": settings[key] for key in INDEX_SETTINGS if key in settings}
    )


def _remembered(settings: dict[str, str]) -> dict[str, str]:
    for name, value in settings.items():
        remember_setting(name, value)
    return settings


def _remember_engines_proxies() -> None:
    """Docker's client adds those of its own configuration to every container that has a network."""
    from docker.utils.config import load_general_config

    for proxies in load_general_config().get("proxies", {}).values():
        _remembered(proxies)


def network_mode() -> str:
    """A proxy or index on the host's loopback can be reached only from the host's network."""
    addresses = [value for name, value in (proxy_settings() | index_settings()).items() if name.lower() != "no_proxy"]
    return "host" if re.search(r"(^|[/@ ])(localhost|127\.[\d.]+|\[::1])([:/ ]|$)", " ".join(addresses)) else "bridge"
