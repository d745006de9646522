"""How each mode of targets/drivers.py is run. It has a file of its name here, with a SCENARIO."""

from importlib import import_module

from ortmatrix.measure.scenarios.scenario import Scenario


def scenario_of(mode: str) -> Scenario:
    scenario: Scenario = import_module(f"{__name__}.{mode}").SCENARIO
    return scenario
