"""An option that takes one value is refused with two, where the parser would keep the last in silence."""

from typing import Any

from typer.core import TyperCommand

from ortmatrix.errors import InputError


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        params: list[Any] = self.params
        options = {flag: each for each in params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("-")}
        given: dict[str, str] = {}
        words = iter(args[: args.index("--")] if "--" in args else args)
        for word in words:
            flag, equals, value = word.partition("=")
            if option := options.get(flag):
                typed = flag if option.is_flag else f"{flag} {value if equals else next(words, '')}"
                if not option.multiple and given.setdefault(option.name, typed) != typed:
                    raise InputError(f"'{given[option.name]}' and '{typed}' contradict each other", "Keep one.")
        return super().parse_args(ctx, args)
