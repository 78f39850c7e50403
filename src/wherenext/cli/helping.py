"""Help that names values as people do, and not by their Python types."""

import re
from typing import Any

from typer.core import TyperCommand, TyperGroup

#: What an option takes, if it does not say. A flag takes nothing.
_VALUES = {"<bool>": "", "<path>": "FILE", "<int>": "N"}


class _Plain:
    def collect_usage_pieces(self, context: Any) -> list[str]:
        pieces = super().collect_usage_pieces(context)  # type: ignore[misc]
        return [re.sub(r"[{}]|(?<=[]}])\.\.\.", "", piece) for piece in pieces]

    def format_help(self, context: Any, formatter: Any) -> None:
        for parameter in self.get_params(context):  # type: ignore[attr-defined]
            shown = parameter.display_type_rich(ctx=context) or ""
            if parameter.param_type_name == "argument":
                shown = ""
            elif shown.startswith("<"):
                shown = _VALUES.get(shown, parameter.name.upper())
            parameter.display_type_rich = lambda ctx, shown=shown: shown
        super().format_help(context, formatter)  # type: ignore[misc]


class Command(_Plain, TyperCommand):
    """A command with plain help."""


class Commands(_Plain, TyperGroup):
    """The program, with plain help."""
