"""The errors that wherenext raises on purpose."""


class InputError(ValueError):
    """A file, table or option cannot be used. The message names the cause and the cure."""


class ModelFileError(InputError):
    """A file is not a whole wherenext model of a version that this release reads."""


class UnknownUserError(InputError):
    """The model holds nothing about this person, and has no answer for strangers."""
