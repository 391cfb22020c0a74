"""The error that stands for a user's mistake, as opposed to a fault in the package."""


class InputError(ValueError):
    """A file, folder or setting cannot be used. The message names it and the cause.

    The command line prints the message alone, with no traceback.
    """
