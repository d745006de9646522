"""Registers a cell's plugins in its binary, to learn which providers they bring."""

from dataclasses import replace

from ortmatrix.binaries.binary import Binary
from ortmatrix.binaries.plugins import PluginLibrary
from ortmatrix.errors import StatusError
from ortmatrix.launch.launcher import Launcher, default_driver, prepare_launch
from ortmatrix.records import Plugin
from ortmatrix.targets.hardware import HARDWARE
from ortmatrix.targets.releases import PLUGIN_VERSIONS, within

# A plugin names its provider only where it finds a device. Nothing is timed here, so a software one will do.
ANY_DEVICE = {
    name: value for each in HARDWARE.values() if each.software for name, value in each.software.environment.items()
}


def probe_plugin(source: str, library: PluginLibrary, binary: Binary, version: str, launcher: Launcher) -> Plugin:
    plugin = Plugin(source=source, sha256=library.sha256)
    if not within(version, PLUGIN_VERSIONS):
        plugin.refusal = f"only versions {PLUGIN_VERSIONS} take plugins"
        return plugin
    launch = prepare_launch(binary, default_driver(binary))
    try:
        with launcher.starting(
            replace(launch, hello=launch.hello | {"plugin": library.path}, environment=ANY_DEVICE)
        ) as worker:
            plugin.providers = launcher.greeting(worker)["from_plugin"]
    except StatusError as problem:
        if problem.resumable:
            raise
        plugin.refusal = problem.cause
    if not plugin.providers and not plugin.refusal:
        plugin.refusal = "it found no device on this machine"
    return plugin
