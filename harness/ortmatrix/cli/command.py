"""What every command does with its words, and with its groups of options."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from typer.core import TyperCommand

from ortmatrix.errors import InputError
from ortmatrix.system.private_paths import without_home

Command = Callable[..., None]
FEW_OPTIONS = 10  # need no headings
# The common ones first. A command's own stand before them.
HELP = {
    "Options": "model inputs fail_on budget verbose json matrix build only skip help",
    "What is measured": "workload shape train mode threads settings soak across operators custom_ops driver",
    "Where it runs": "on provider plugin software_gpu tf32 python",
    "What counts as a change": "threshold tolerance full_budget allow_unchecked",
    "Limits": "timeout max_memory",
    "Storing": "results resume dashboard machine batch",
    "In a fleet": "hardware shard bundle job sbatch",
}


class StrictCommand(TyperCommand):
    """Refuses two values for an option that takes one, where the parser would keep the last in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        params: list[Any] = self.params
        options = {flag: each for each in params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("-")}
        given: dict[str, str] = {}
        words, typed = iter(args), [[str(self.name)]]
        for word in words:
            option = None if ["--"] in typed else options.get(word.partition("=")[0])
            typed.append([word, next(words, "")] if option and not option.is_flag and "=" not in word else [word])
            said = " ".join(typed[-1]).replace("=", " ", "=" in word)
            if option and not option.multiple and given.setdefault(option.name, said) != said:
                raise InputError(f"'{given[option.name]}' and '{said}' contradict each other", "Keep one.")
        ctx.meta["arguments"] = [list(map(without_home, each)) for each in typed]
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        params: list[Any] = self.get_params(ctx)
        places = {name: (title, at) for title, names in HELP.items() for at, name in enumerate(names.split())}
        groups: dict[str, list[Any]] = {title: [] for title in ["Arguments", *HELP]}
        for each in sorted(params, key=lambda each: places.get(each.name, ("", -1))[1]):
            title = places[each.name][0] if each.name in places and len(params) > FEW_OPTIONS else "Options"
            groups["Arguments" if each.param_type_name == "argument" else title].append(each.get_help_record(ctx))
        for title in (title for title, records in groups.items() if any(records)):
            with formatter.section(title):
                formatter.write_dl(list(filter(None, groups[title])))


def with_option_groups(*without: str) -> Callable[[Command], Command]:
    """Lets a command take a dataclass of options as one argument, while typer sees its fields, but for those named."""

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters.values()
        groups: dict[str, Any] = {
            each.name: each.annotation for each in own if dataclasses.is_dataclass(each.annotation)
        }
        fields = {
            name: [each for each in inspect.signature(group).parameters.values() if each.name not in without]
            for name, group in groups.items()
        }

        @functools.wraps(command)
        def gathered(**values: Any) -> None:
            for name, group in groups.items():
                values[name] = group(**{each.name: values.pop(each.name) for each in fields[name]})
            command(**values)

        parameters = [it.replace(kind=it.KEYWORD_ONLY) for each in own for it in fields.get(each.name, [each])]
        gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return gathered

    return decorate
