"""The errors that wherenext raises on purpose, and how their messages name an argument.

A message or note writes an argument as Python does, in backticks: `top=`, or `date_order="dmy"`.
The command and the service respell it as their own option.
"""

import re
from collections.abc import Callable

_ARGUMENT = re.compile(r'`(\w+)=("?)([^`]*)\2`')


def respelled(message: str, spell: Callable[[str, str], str]) -> str:
    """Rewrite each argument in a message, from its name and its value, which may be empty."""
    return _ARGUMENT.sub(lambda found: spell(found[1], found[3]), message)


class InputError(ValueError):
    """A file, table or option cannot be used. The message names the cause and the cure."""

    @property
    def argument(self) -> str | None:
        """The first argument that the message names."""
        found = _ARGUMENT.search(str(self))
        return found[1] if found else None


class ModelFileError(InputError):
    """A file is not a whole wherenext model of a version that this release reads."""


class UnknownUserError(InputError):
    """The model holds nothing about this person, and has no answer for strangers."""


class ContractError(AssertionError):
    """A model breaks a promise that every model makes, such as not to read its target."""
